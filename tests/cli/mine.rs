//! `mine`, and `run` and `study` on its cases, with a real repository and pytest.

use serde_json::{Value, json};

use crate::stand_in::{StandIn, reply};
use crate::workspace::{SMALL, TINY, Workspace, column};

const MINE: &str = "mine --test 'sh tools/test.sh' -o cases.jsonl";
const BUGGY: &str = "def half(n):\n    return n / 3\n";
const FIXED: &str = "def half(n):\n    return n / 2\n";
const UNTESTED: &str = "\n\ndef untested(n):\n    return n + 1\n";

/// Of its later commits, only the first is a fix that a test shows. The working tree is dirty, and git ignores `tools`.
fn repository() -> Workspace {
    let workspace = Workspace::new(TINY);
    let tests = |claims: &[&str]| {
        let test = |(index, claim): (usize, &&str)| format!("\ndef test_{index}():\n    assert {claim}\n");
        format!("from lib import half\n{}", claims.iter().enumerate().map(test).collect::<String>())
    };
    workspace.shell("mkdir tools && echo tools > .gitignore && echo 'python3 -m pytest -q -x' > tools/test.sh");
    workspace.write("test_broken.py", "import not_installed\n");
    let history = [
        (BUGGY.to_owned(), tests(&["half(0) == 0", "False"])),
        (FIXED.into(), tests(&["half(0) == 0", "False", "half(4) == 2"])),
        (FIXED.replace("n / 2", "n * 0.5"), tests(&["half(0) == 0", "False", "half(6) == 3"])),
        (format!("{FIXED}{UNTESTED}"), tests(&["half(0) == 0", "False", "half(8) == 4"])),
    ];
    for (code, tests) in history {
        workspace.write("lib.py", code);
        workspace.write("test_lib.py", tests);
        workspace.commit();
    }
    workspace.write("lib.py", "raise SystemExit('work in progress')\n");
    workspace
}

fn answering(workspace: &mut Workspace, replies: &[&str]) {
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.iter().map(|code| reply(code)).collect()).url);
}

#[test]
fn a_fix_and_a_mutation_give_cases_and_the_working_tree_is_left_alone() {
    let mut workspace = repository();
    answering(&mut workspace, &[FIXED]);
    let state = "git status --porcelain --ignored -- . ':!cases*'; cat lib.py; cksum .git/index";
    let before = workspace.shell(state);
    let done = workspace.json(MINE);
    assert_eq!(done["cases"], json!({ "history": 1, "mutation": 1 }));
    assert_eq!((&done["rejected"], &done["is_finished"]), (&json!({ "no test fails with the bug": 1 }), &json!(true)));
    let cases = Value::from(workspace.rows("cases.jsonl"));
    assert_eq!(column(&cases, "bug"), json!([BUGGY, BUGGY]));
    assert!(done["warnings"].to_string().contains("need the local engine"));
    assert_eq!(cases[0]["commit"], workspace.shell("git rev-parse HEAD~2").trim());
    assert_eq!(cases[0]["failing_tests"], json!(["test_lib.py::test_2"]));
    assert_eq!(cases[0]["ignored_tests"], json!(["test_lib.py::test_1", "test_broken.py"]));
    assert_eq!(workspace.shell(state), before);

    let whole = workspace.read("cases.jsonl");
    workspace.write("cases.jsonl", &whole[..whole.len() - 9]);
    assert_eq!(workspace.json(MINE), done);
    assert_eq!(workspace.read("cases.jsonl"), whole);
}

#[test]
fn a_real_model_rewrites_a_function_that_it_cannot_guess() {
    let workspace = Workspace::new(SMALL);
    workspace.write("lib.py", "def secret(n):\n    return 7919 * n + 13\n");
    workspace.write("test_lib.py", "from lib import secret\n\ndef test():\n    assert secret(1) == 7932\n");
    workspace.commit();
    assert_eq!(workspace.json("mine --test pytest -o cases.jsonl --sources rewrite")["cases"], json!({ "rewrite": 1 }));
    let bug = workspace.rows("cases.jsonl")[0]["bug"].to_string();
    assert!(bug.contains("def secret(n):") && !bug.contains("7919"), "{bug}");
}

#[test]
fn a_mined_case_with_a_revision_is_scored_without_the_failure_and_tested() {
    let workspace = repository();
    workspace.expect(0, &format!("{MINE} --sources history"));
    let with = |revision: String| {
        let mut case = workspace.rows("cases.jsonl").remove(0);
        case["id"] = json!(revision);
        case["revision"] = json!(revision);
        format!("{case}\n")
    };
    workspace.write("edits.jsonl", [FIXED.into(), FIXED.replace('2', "4")].map(with).concat());
    workspace.expect(0, "run edits.jsonl -o traces.jsonl");
    let traces = Value::from(workspace.rows("traces.jsonl"));
    assert_eq!(column(&column(&traces, "labels"), "checks_passed"), json!([true, false]));
    assert_eq!((&traces[0]["request"], &traces[0]["text"]), (&json!("no_instruction"), &json!(FIXED)));
}

#[test]
fn a_mined_case_may_ask_for_candidates() {
    let mut workspace = repository();
    workspace.expect(0, &format!("{MINE} --sources history"));
    let mut case = workspace.rows("cases.jsonl").remove(0);
    case["candidates"] = json!(2);
    workspace.write("two.jsonl", format!("{case}\n"));
    answering(&mut workspace, &["def half(n):\n    return 2\n", FIXED]);
    workspace.expect(0, "run two.jsonl -o traces.jsonl");
    assert_eq!(workspace.rows("traces.jsonl").len(), 2);
}

#[test]
fn run_and_study_label_a_mined_case_by_its_projects_tests() {
    let mut workspace = repository();
    workspace.expect(0, &format!("{MINE} --sources history"));
    let study = workspace.json("study cases.jsonl -o study --arms branch --attempts 1 --max-tokens 8");
    assert_eq!(study["funnel"]["cases-history"].as_object().unwrap().len(), 1);
    assert_eq!((&study["warnings"], &study["populations"][0]["arms"][0]["fixed"]), (&json!([]), &json!(0)));

    answering(&mut workspace, &["def half(n):\n    return 2\n", FIXED]);
    let elsewhere = Workspace::new(TINY);
    elsewhere.write("cases.jsonl", workspace.read("cases.jsonl"));
    elsewhere.refuses("run cases.jsonl -o out.jsonl", "a mined case needs its project");
    let line = format!("run cases.jsonl -o out.jsonl --candidates 2 --project {}", workspace.path("").display());
    assert!(workspace.command(&line).current_dir(elsewhere.path("")).status().unwrap().success());
    let rows = Value::from(elsewhere.rows("out.jsonl"));
    assert_eq!(column(&column(&rows, "labels"), "checks_passed"), json!([false, true]));
    assert_eq!([&rows[1]["dataset"], &rows[1]["request"]], ["cases-history", "failure"]);

    // Where the tests cannot pass, a case gets no label.
    workspace.write("tools/test.sh", "exit 1\n");
    assert!(workspace.expect(1, "run cases.jsonl -o out.jsonl").stderr.contains("do not pass here even with the fix"));
}

#[test]
fn it_stops_at_its_time_limit_or_at_a_command_that_cannot_pass() {
    let workspace = repository();
    let cut_short = workspace.expect(1, "mine --test 'sleep 60' -o cases.jsonl --time-limit 1").stdout;
    assert!(cut_short.contains("The time ran out"), "{cut_short}");
    workspace.refuses("mine --test false -o cases.jsonl", "must pass on the last commit");
    workspace.refuses("mine --test true -o lib.py", "is not a case that `mine` wrote");
    assert_eq!(workspace.read("cases.jsonl.tried"), "");
}
