//! `repair` and `study` from the command line. A stand-in writes the fixes where a test needs a given one.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::stand_in::{StandIn, reply};
use crate::workspace::{OWN_ROWS, Printed, ROOT, SMALL, Workspace, column};

const BUGGY: &str = "def f(a):\n    return a - 1\n";
const FIXED: &str = "def f(a):\n    return a + 1\n";

fn project(replies: &[&str]) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.iter().map(|code| reply(code)).collect()).url);
    workspace.set("CALIBREV_TEST", "python3 -m pytest -q");
    workspace.write("m.py", BUGGY);
    workspace.write("test_m.py", "from m import f\n\ndef test_f():\n    assert f(2) == 3\n");
    workspace
}

#[test]
fn only_a_fix_that_passed_is_written_and_only_on_request() {
    let workspace = project(&["def f(a):\n    return a\n", "def f(a):\n    return 2\n", FIXED]);
    assert!(workspace.expect(1, "repair m.py --write --attempts 1").stdout.contains("Not fixed"));
    let shown = workspace.expect(0, "repair m.py").stdout;
    assert!(
        ["assert 1 == 3", "+ return 2", "+    return a + 1", "Confidence"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
    assert_eq!(workspace.read("m.py"), BUGGY);

    workspace.write("m.py", format!("\u{feff}{}", BUGGY.replace('\n', "\r\n")));
    assert_eq!(workspace.json("repair m.py --write")["status"], "fixed");
    assert_eq!(workspace.read("m.py"), format!("\u{feff}{}", FIXED.replace('\n', "\r\n")));
    assert_eq!(workspace.json("repair m.py --write")["status"], "already_passing");
    workspace.refuses("repair m.py --test no-such-program", "not found");
    workspace.refuses("repair m.py --function g", "no function `g`");
}

#[test]
fn a_fix_that_passed_is_not_called_rejected() {
    let workspace = project(&[FIXED]);
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    let shown = workspace.expect(0, "repair m.py --calibrator c.json").stdout;
    assert!(shown.contains("% that it is correct, before any test ran") && !shown.contains("Decision"), "{shown}");
}

#[test]
fn ctrl_c_or_a_kill_during_a_test_leaves_the_file_and_no_process_or_copy() {
    for signal in [Signal::INT, Signal::KILL] {
        let mut workspace = project(&[FIXED]);
        let outside = tempfile::tempdir().unwrap();
        let lock = outside.path().join("lock");
        let scratch = outside.path().join("scratch");
        fs::create_dir(&scratch).unwrap();
        fs::write(&lock, "").unwrap();
        workspace.set("TMPDIR", scratch.display());
        workspace.set("CALIBREV_ALLOW_WRITE", lock.display());
        workspace
            .set("CALIBREV_TEST", format!("grep -q + m.py && flock {0} sh -c 'echo > {0}; sleep 600'", lock.display()));
        let mut child =
            workspace.command("repair m.py --write").process_group(0).stderr(Stdio::null()).spawn().unwrap();
        while fs::read(&lock).unwrap_or_default().is_empty() {
            assert!(child.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(10));
        }
        kill_process_group(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        fs::File::open(&lock).unwrap().lock().unwrap();
        assert_eq!(workspace.read("m.py"), BUGGY);
        let is_clean = |_| {
            thread::sleep(Duration::from_millis(50));
            fs::read_dir(&scratch).unwrap().count() == 0
        };
        assert!((0..600).any(is_clean));
    }
}

#[test]
fn a_full_disk_leaves_the_file_whole() {
    let workspace = project(&[&format!("{FIXED}{}", "n = 1\n".repeat(400))]);
    let inner = workspace.command("repair m.py --write --test 'grep -q + m.py'");
    // No file may grow past 512 bytes, which the fix does.
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    limited.current_dir(workspace.path("")).envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert!(Printed::with_status(2, limited.output().unwrap()).stderr.contains("File too large"));
    assert_eq!(workspace.read("m.py"), BUGGY);
}

#[test]
fn the_real_model_repairs_one_function_of_a_file_that_is_longer_than_its_context() {
    let workspace = Workspace::new(SMALL);
    let filler = |name: &str| (0..1500).map(|index| format!("{name}{index} = {index}\n")).collect::<String>();
    let code = format!("{}\n\ndef add(a, b):\n    return a - b\n\n\n{}", filler("x"), filler("y"));
    workspace.write("m.py", &code);
    let line =
        "repair m.py --test 'python3 -c \"import m; assert m.add(2, 3) == 5\"' -i '`add` must return a + b.' --write";
    workspace.refuses(line, "--function");
    workspace.expect(0, &format!("{line} --function add --context-tokens 0"));
    assert_eq!(workspace.read("m.py"), code.replace("a - b", "a + b"));
}

#[test]
fn a_study_of_all_six_arms_is_seeded() {
    let workspace = Workspace::new(SMALL);
    let code = "def sign(n):\n    if n > 0:\n        return 1\n    if n < 0:\n        return 1\n    return 0\n";
    let tests = "from solution import sign\n\ndef test_a():\n    assert sign(-2) == -1\n\ndef test_b():\n    assert sign(0) == 0\n";
    let case = json!({ "language": "python", "code": code, "tests": tests, "instruction": "Return the sign of n: 1, -1 or 0." });
    workspace.write("<b>.jsonl", case.to_string());
    let study = |folder: &str| {
        let report = workspace.json(&format!("study <b>.jsonl -o {folder} --attempts 2 --max-tokens 48"));
        assert_eq!(
            (&report["funnel"]["<b>"], report["comparisons"].as_array().unwrap().len()),
            (&json!({ "localizable": 1 }), 15)
        );
        ["arm", "fixed", "mean_tokens", "replies"].map(|field| column(&report["populations"][1]["arms"], field))
    };
    let first = study("a");
    assert_eq!(first[0], json!(["blind", "resample", "localized", "placebo", "branch", "calibrated"]));
    assert_eq!(study("b"), first);
    let page = workspace.read("a/report.html");
    assert!(page.matches("<svg").count() == 6 && page.contains("<td>&lt;b&gt;</td>"));
}

#[test]
fn a_job_with_candidates_resumes_from_a_case_that_was_cut_in_two() {
    let workspace = Workspace::new(SMALL);
    let line = format!("run {ROOT}/examples/cases.jsonl -o out.jsonl --shard 0/6 --candidates 3 --no-text");
    workspace.expect(0, &line);
    let whole = workspace.read("out.jsonl");
    assert_eq!(column(&json!(workspace.rows("out.jsonl")), "rank"), json!([1, 2, 3, 1, 2, 3]));
    workspace.write("out.jsonl", whole.split_inclusive('\n').take(5).collect::<String>());
    assert_eq!(workspace.json(&line)["resumed"], 1);
    assert_eq!(workspace.read("out.jsonl"), whole);
    workspace.refuses(&line.replace("candidates 3", "candidates 2"), "--candidates");
}
