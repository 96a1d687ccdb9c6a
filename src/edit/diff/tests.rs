use proptest::prelude::*;

use super::*;
use crate::edit::source::Language;
use crate::testing::{assert_refused, seeded};

const OLD: &str =
    "import os\n\n\ndef f(a):\n    b = a\n    return b\n\n\nclass C:\n    def g(self):\n        return 1\n";

fn hunks(diff: &str) -> Vec<Hunk> {
    let Content::Text(hunks) = Diff::parse(diff).unwrap().files.remove(0).content else { panic!("{diff}") };
    hunks
}

/// Each part's function, and its lines before and after.
fn cut(new: &str) -> Vec<(Option<String>, String, String)> {
    let lines = |text: &str, lines: std::ops::Range<usize>| text.lines().collect::<Vec<_>>()[lines].join("\n");
    let shown = |part: Part| (part.function, lines(&part.undone, part.lines_in_undone), lines(new, part.lines_in_new));
    parts(&Language::named("python"), OLD, new).into_iter().map(shown).collect()
}

#[test]
fn a_part_is_a_whole_function_or_has_code_at_both_ends() {
    let part = |name: Option<&str>, old: &str, new: &str| (name.map(String::from), old.to_owned(), new.to_owned());
    let function = "def f(a):\n    b = a\n    return b";
    assert_eq!(
        cut(&OLD.replace("os\n", "os\nimport re\n").replace("    b = a\n", "").replace('1', "2")),
        [
            part(None, "import os\n\n\ndef f(a):", "import os\nimport re\n\n\ndef f(a):"),
            part(Some("f"), function, "def f(a):\n    return b"),
            part(Some("C.g"), "    def g(self):\n        return 1", "    def g(self):\n        return 2"),
        ]
    );
    let without = OLD.replace(&format!("{function}\n\n\n"), "");
    assert_eq!(
        cut(&without),
        [part(Some("f"), &format!("import os\n\n\n{function}\n\n\nclass C:"), "import os\n\n\nclass C:")]
    );
    assert_eq!(cut(&format!("\u{feff}{}\r\n", OLD.replace('\n', "\r\n"))), []);
}

#[test]
fn a_diff_reads_the_same_however_it_was_saved() {
    let diff = for_git("my é.py", OLD, &OLD.replace('1', "2"));
    let clean = Diff::parse(&diff).unwrap();
    assert_eq!(clean.files[0].new_name.as_deref(), Some("b/my é.py"));
    let coloured: String = diff.lines().map(|line| format!("\x1b[1m{line}\x1b[m\n")).collect();
    let mailed = format!("From 0 Mon Sep 17 00:00:00 2001\nSubject: Two\n\n---\n a.py | 2 +-\n\n{diff}-- \n2.47\n");
    for saved in
        [diff.replace('\n', "\r\n"), diff.trim_end().into(), format!("A title\n\n{diff}\n\n"), coloured, mailed]
    {
        assert_eq!(Diff::parse(&saved).unwrap(), clean, "{saved}");
    }
}

#[test]
fn what_has_no_two_sides_is_refused() {
    let diff = for_git("a.py", OLD, &OLD.replace('1', "2"));
    assert_refused(Diff::parse("\n"), "empty");
    assert_refused(Diff::parse(OLD), "no unified diff");
    assert_refused(Diff::parse(&diff.repeat(2)), "twice");
    assert_refused(Diff::parse(&format!("{diff}stray\n@@ -20 +20 @@\n-a\n+b\n")), "belongs to no file");
    assert_refused(Diff::parse("diff --cc a.py\n--- a/a.py\n+++ b/a.py\n@@@ -1 -1 +1 @@@\n"), "merge");
    assert_eq!(sides(&hunks(&diff), Some("other\n"), Some("other\n")), None);
}

#[test]
fn a_file_that_has_moved_on_keeps_its_own_lines_and_line_ends() {
    let new = OLD.replace('1', "2");
    let [old_here, new_here] = [OLD, &new].map(|text| format!("# Note\n{text}").replace('\n', "\r\n"));
    let found = sides(&hunks(&for_git("a.py", OLD, &new)), Some(&old_here), Some(&old_here));
    assert_eq!(found, Some(Sides { old: old_here, new: new_here, was_old: true }));
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Each line stays, is removed, or is added.
    #[test]
    fn either_side_gives_both(fates in prop::collection::vec(0..6u8, 1..30)) {
        let text = |absent: u8| -> String {
            fates.iter().enumerate().filter(|(_, fate)| **fate != absent).map(|(line, _)| format!("{line}\n")).collect()
        };
        let (old, new) = (text(0), text(1));
        prop_assume!(old != new);
        let hunks = hunks(&for_git("a", &old, &new));
        for (held, was_old) in [(&old, true), (&new, false)] {
            let expected = Sides { old: old.clone(), new: new.clone(), was_old };
            prop_assert_eq!(sides(&hunks, Some(held), Some(held)), Some(expected));
        }
    }
}
