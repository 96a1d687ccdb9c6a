//! What `--write` saves, and what it declines.

use serde_json::Value;

use crate::stand_in::{StandIn, chat, reply};
use crate::workspace::{OWN_ROWS, Workspace};

const WRONG: &str = "def add(a, b):\n    return a - b\n";
const RIGHT: &str = "def add(a, b):\n    return a + b\n";

fn workspace(code: &str, answers: Vec<(u16, Value)>) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(answers).url);
    workspace.write("a.py", code);
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    workspace
}

#[test]
fn what_would_harm_the_file_is_declined_with_the_reason() {
    let two = format!("{WRONG}\n\ndef sub(a, b):\n    return a - b\n");
    let newer = format!("{WRONG}\n\nx = 1 ?? 2\n");
    let doubtful = chat(&format!("```\n{RIGHT}```"), -9.0);
    for (code, answers, flags, reason) in [
        (WRONG, vec![reply("def add(a, b:\n    return a + b\n")], "", "breaks the syntax"),
        (&newer, vec![reply(&newer.replace("a - b", "a + b)"))], "", "breaks the syntax"),
        (&two, vec![reply(&format!("{RIGHT}\n\n# sub stays\n"))], "", "placeholder"),
        (&two, vec![reply("total = a + b\n")], "", "leaves out `add`, `sub`"),
        (WRONG, vec![chat("Use a plus here.", -0.1)], "", "prose"),
        (WRONG, vec![doubtful], "--calibrator c.json --reject-under 0.4", "`reject`"),
        (RIGHT, vec![reply(RIGHT), reply(WRONG)], "-i 'Fix the bug'", "forced"),
        (
            RIGHT,
            vec![reply(RIGHT), reply(WRONG)],
            "--calibrator c.json --accept-from 0.2 --min-confidence 0.2",
            "forced",
        ),
    ] {
        let workspace = workspace(code, answers);
        let printed = workspace.expect(1, &format!("revise a.py --write --json {flags}"));
        let result: Value = serde_json::from_str(&printed.stdout).unwrap();
        let objection = result["revisions"][0]["objection"].as_str().unwrap();
        assert!(
            objection.contains(reason) && printed.stderr.contains(&format!("not written: {objection}")),
            "{objection}"
        );
        assert_eq!(workspace.read("a.py"), code);
    }
}

#[test]
fn a_whole_edit_is_saved() {
    let other = "\n\ndef sub(a, b):\n    return a - b\n";
    let two = format!("{WRONG}{other}");
    let newer = format!("{WRONG}\n\nx = 1 ?? 2\n");
    let summed = RIGHT.replace("a + b", "fsum([a, b])");
    for (code, answers, flags, saved) in [
        (&*two, vec![reply(RIGHT)], "", format!("{RIGHT}{other}")),
        (&two, vec![reply(WRONG)], "-i 'Remove sub' --reject-under 0", WRONG.into()),
        (&newer, vec![reply(&newer.replace('-', "+"))], "", newer.replace('-', "+")),
        (RIGHT, vec![reply(RIGHT), reply(&summed)], "-i 'Use fsum'", summed.clone()),
    ] {
        let workspace = workspace(code, answers);
        workspace.expect(0, &format!("revise a.py --write {flags}"));
        assert_eq!(workspace.read("a.py"), saved);
    }
}

#[test]
fn a_fix_that_passed_is_saved_whatever_else_speaks_against_it() {
    let newer = "def add(a, b):\n    return a ?? b\n";
    for fix in [RIGHT, newer] {
        let workspace = workspace(WRONG, vec![reply(WRONG), chat(&format!("```\n{fix}```"), -99.0)]);
        workspace.expect(0, "repair a.py --write --calibrator c.json --test 'grep -q \"a [+?]\" a.py'");
        assert_eq!(workspace.read("a.py"), fix);
    }
}
