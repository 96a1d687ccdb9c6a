//! `score --diff`, on diffs that git and diff wrote.

use serde_json::{Value, json};

use crate::workspace::{OWN_ROWS, SMALL, TINY, Workspace, column};

const OLD: &str = "def add(a, b):\n    return a - b\n\n\ndef twice(a):\n    return a * 3\n";
const NEW: &str = "def add(a, b):\n    return a + b\n\n\ndef twice(a):\n    return a * 2\n";
const TEST: &str =
    "--test 'python3 -c \"import m, moved, new, os; assert m.add(1, 2) == 3 and not os.path.exists(new.GONE)\"'";

fn calibrated(model: &str) -> Workspace {
    let mut workspace = Workspace::new(model);
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    workspace.set("CALIBREV_CALIBRATOR", workspace.path("c.json").display());
    workspace.write("m.py", OLD);
    workspace
}

/// The working tree holds the new side, and `change.diff` the diff from `HEAD`.
fn with_every_kind_of_change() -> Workspace {
    let workspace = calibrated(TINY);
    let long: String = (0..9).map(|number| format!("n{number} = {number}\n")).collect();
    let before = [
        ("gone.py", "a = 1\n"),
        ("old name.py", &long),
        ("notes.md", "A\n"),
        ("image.png", "\0a"),
        ("c.py", "c = 1\n"),
    ];
    before.iter().for_each(|(name, text)| workspace.write(name, text));
    workspace.write("latin.py", b"# \xe9\na = 1\n");
    workspace.commit();
    workspace.shell("git rm -q gone.py && git mv 'old name.py' moved.py && ln -s m.py link.py");
    let after = [
        ("m.py", NEW),
        ("new.py", "GONE = 'gone.py'\n"),
        ("notes.md", "B\n"),
        ("image.png", "\0b"),
        ("c.py", "c = 1  # One\n"),
    ];
    after.iter().for_each(|(name, text)| workspace.write(name, text));
    workspace.write("latin.py", b"# \xe9\na = 2\n");
    workspace.write("moved.py", long.replace("= 4", "= 5"));
    workspace.shell("git add -A && git diff -M HEAD > change.diff");
    workspace
}

#[test]
fn either_side_gives_the_same_review_and_every_file_is_judged_or_named() {
    let workspace = with_every_kind_of_change();
    let line = format!("score --diff change.diff {TEST}");
    let review = workspace.json(&line);
    assert_eq!(column(&review["parts"], "file"), json!(["m.py", "m.py", "moved.py"]));
    assert_eq!(column(&review["parts"], "function"), json!(["add", "twice", null]));
    assert_eq!(column(&review["parts"], "lines"), json!(["1:2", "5:6", "5:5"]));
    let unjudged = column(&review["not_judged"], "file");
    assert_eq!(unjudged, json!(["gone.py", "image.png", "latin.py", "link.py", "new.py", "notes.md", "c.py"]));
    let product: f64 =
        review["parts"].as_array().unwrap().iter().map(|part| part["confidence"].as_f64().unwrap()).product();
    assert_eq!((&review["confidence"], &review["tests"]["passed"]), (&json!(product), &json!(true)));

    workspace.shell("git reset -q --hard");
    let from_old_side = workspace.json("score --diff change.diff");
    for field in ["parts", "confidence"] {
        assert_eq!(from_old_side[field], review[field]);
    }
    assert_eq!(column(&from_old_side["not_judged"], "file"), unjudged);
    workspace.refuses(&line, "--test cannot make the new side of image.png");
    assert_eq!(workspace.shell("git status --porcelain"), "?? change.diff\n");
    workspace.write("m.py", "other = 1\n");
    workspace.refuses(&line, "\"m.py\" is missing, or is neither the old nor the new side");
}

#[test]
fn a_part_has_the_confidence_of_its_edit_alone_however_the_diff_was_made() {
    let workspace = calibrated(TINY);
    workspace.commit();
    let new = OLD.replace("a - b", "a + b");
    workspace.write("n.py", &new);
    let alone = workspace.json("score m.py n.py --function add")["revisions"][0]["confidence"].take();
    workspace.shell("diff -u m.py n.py > plain.diff; mv n.py m.py; mkdir within");
    workspace.shell(
        "git diff > git.diff; git diff --no-prefix -U0 > bare.diff; git diff --color | sed 's/$/\\r/' > saved.diff",
    );
    for name in ["git", "bare", "saved"] {
        let mut command = workspace.command("score --diff - --json");
        let diff = std::fs::File::open(workspace.path(&format!("{name}.diff"))).unwrap();
        let output = command.current_dir(workspace.path("within")).stdin(diff).output().unwrap();
        let review: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((&review["confidence"], &review["parts"][0]["file"]), (&alone, &json!("../m.py")), "{name}");
    }
    workspace.write("m.py", OLD);
    assert_eq!(workspace.json("score --diff plain.diff")["confidence"], alone);
}

#[test]
fn the_exit_status_is_a_gate() {
    let workspace = calibrated(TINY);
    workspace.write("notes.md", "A\n");
    workspace.commit();
    let gate = |status: i32, flags: &str| {
        workspace.shell("git diff HEAD > change.diff");
        workspace.expect(status, &format!("score --diff change.diff {flags}")).stderr
    };
    assert!(gate(2, "").contains("the diff is empty"));
    workspace.write("notes.md", "B\n");
    gate(0, "--min-confidence 0.99");
    workspace.shell("echo 'a = 1' > new.py && git add new.py");
    assert!(gate(1, "--min-confidence 0.01").contains("the diff has none"));
    workspace.write("m.py", NEW);
    gate(0, "");
    gate(0, "--min-confidence 0.000001 --allow-unjudged --summary out.md");
    assert!(!workspace.read("out.md").contains("Falls short"));
    assert!(gate(1, "--min-confidence 0.99").contains("is under 0.99"));
    let unjudged = "a change to \"new.py\" is not judged";
    assert!(gate(1, "--min-confidence 0.000001 --summary out.md").contains(unjudged));
    assert!(workspace.read("out.md").contains(&format!("**Falls short:** ` {unjudged}")));
    assert!(gate(1, "--test false").contains("the tests do not pass"));
    assert!(gate(2, "--summary notes.md").contains("is not a summary of ours"));
    workspace.expect(1, "score m.py new.py --min-confidence 0.99");
}

#[test]
fn the_tests_get_the_new_sides_files_and_modes_from_the_old_side() {
    let workspace = calibrated(TINY);
    workspace.shell("echo 'exit 0' > old.sh; chmod +x old.sh; echo 'a = 1' > gone.py");
    workspace.commit();
    workspace.write("m.py", NEW);
    workspace.shell("chmod -x old.sh; echo 'grep -q + m.py' > new.sh; chmod +x new.sh; git mv gone.py gone.md");
    workspace.shell("git add -A; git diff -M HEAD > change.diff; git reset -q --hard");
    let line = "score --diff change.diff --test './new.sh && test ! -x old.sh -a ! -e gone.py -a -e gone.md'";
    let review = workspace.json(line);
    assert_eq!(
        (&review["tests"]["passed"], &review["not_judged"][0]["may_change_behaviour"]),
        (&json!(true), &json!(true))
    );
    workspace.write("new.sh", "exit 0\n");
    workspace.refuses(line, "neither the old nor the new side");
}

#[test]
fn a_diff_reaches_nothing_outside_the_project() {
    let workspace = calibrated(TINY);
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("a.py"), "secret = 1\n").unwrap();
    std::os::unix::fs::symlink(outside.path(), workspace.path("out")).unwrap();
    let edit = "--- a/out/a.py\n+++ b/out/a.py\n@@ -0,0 +1 @@\n+b = 2\n";
    let add = |name: &str| format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+b = 2\n");
    workspace.write("change.diff", [edit.into(), add("out/b.py"), add("absent/../../b.py")].concat());
    let review = workspace.json("score --diff change.diff --test true");
    assert!(!review.to_string().contains("secret") && review["parts"] == json!([]), "{review}");
    assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 1);
}

#[test]
fn the_reports_point_at_the_line_that_a_real_model_doubts() {
    let workspace = calibrated(SMALL);
    let name = "a|`b` @c.py";
    workspace.write(name, NEW);
    workspace.commit();
    workspace.write(name, NEW.replace("a * 2", "zebra >> 77"));
    workspace.shell("git diff > change.diff");
    let shown = workspace.expect(0, "score --diff change.diff --sarif out.sarif --summary out.md").stdout;
    assert!(shown.contains("line 6: return zebra >> 77"), "{shown}");
    assert!(workspace.read("out.md").contains("| ``` a\\|`b` @c.py ``` | ` twice ` | 6: ` return zebra >> 77 ` |"));
    let log: Value = serde_json::from_str(&workspace.read("out.sarif")).unwrap();
    assert_eq!(log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"], 6);
}
