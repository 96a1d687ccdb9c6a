use super::*;

const OLD: &str = "import math\n\n\ndef circle(r):\n    return math.pi * r\n\n\ndef disc(r):\n    return math.pi * r\n";

fn replacing(old: &str, new: &str) -> String {
    format!("<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n")
}

#[test]
fn a_patch_that_fits_one_place_is_applied() {
    let new = OLD.replacen("* r\n", "* r * r\n", 1);
    let block = replacing("def circle(r):\n    return math.pi * r\n", "def circle(r):\n    return math.pi * r * r\n");
    let hunk = " def circle(r):\n-    return math.pi * r\n+    return math.pi * r * r\n";
    for patch in [
        block.clone(),
        format!("circle.py\n{block}"),
        block.replace("<<<<<<<", "-------").replace(">>>>>>>", "+++++++"),
        format!(
            "diff --git a/c.py b/c.py\nindex 12ab..34cd 100644\n--- a/c.py\n+++ b/c.py\n@@ -90,7 +90,9 @@\n{hunk}\n"
        ),
        "@@ -5 +5 @@\n-    return math.pi * r\n+    return math.pi * r * r\n".into(),
        format!("*** Begin Patch\n*** Update File: c.py\n@@\n{hunk}*** End Patch\n"),
        hunk.into(),
        hunk[1..].into(),
    ] {
        file("python", OLD).takes(&patch, &new);
        file("python", OLD).gives(&patch, &new);
        file("python", OLD).within("4:5").gives(&format!("Use:\n{}", fenced("diff", &patch)), &new);
    }
}

#[test]
fn several_changes_all_land_with_the_files_indentation() {
    let old = "class A:\r\n\tdef f(self):\r\n\t\treturn 1\r\n\r\n\tdef g(self):\r\n\t\treturn 2\r\n";
    let reply = [replacing("return 2\n", "x = 4\nreturn x\n"), replacing("        return 1\n", "        return 3\n")];
    let expected = old.replace('1', "3").replace("return 2", "x = 4\r\n\t\treturn x");
    file("python", old).gives(&reply.map(|block| fenced("python", &block)).join("And:\n"), &expected);
}

#[test]
fn any_other_patch_is_declined() {
    let request = file("python", OLD);
    for (patch, reason) in [
        (replacing("    return math.pi * r\n", "    return 0\n"), NoEdit::MisplacedPatch),
        (replacing("    return tau\n", "    return 0\n"), NoEdit::MisplacedPatch),
        (replacing("", "import os\n"), NoEdit::MisplacedPatch),
        (replacing("import math\n", "import a\n") + &replacing("import math\n", "import b\n"), NoEdit::MisplacedPatch),
        ("<<<<<<< SEARCH\nimport math\n=======\nimport os\n".into(), NoEdit::BrokenPatch),
        ("@@ -2 +2 @@\n-    return math.pi * r\n+    return 0\n".into(), NoEdit::MisplacedPatch),
        ("+++ a.py\n@@\n-import math\n+import a\n+++ b.py\n@@\n-x\n+y\n".into(), NoEdit::SeveralFiles),
    ] {
        request.declines(&fenced("", &patch), reason);
    }
}

#[test]
fn what_only_looks_like_a_patch_is_code() {
    file("markdown", "Fruit:\n\napple\npear\n").takes("Fruit:\n\n- apple\n- pear\n", "Fruit:\n\n- apple\n- pear\n");
    let prompt = format!("FORM = '''\n{}'''\nLIMIT = 1\n", replacing("old\n", "new\n"));
    file("python", &prompt).takes(&prompt.replace('1', "2"), &prompt.replace('1', "2"));
    let diff = "--- a\n+++ b\n@@ -1 +1 @@\n-x\n+y\n";
    file("", diff).takes(&diff.replace("+y", "+z"), &diff.replace("+y", "+z"));
}
