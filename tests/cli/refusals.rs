//! Bad input, odd input and signals.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::stand_in::{STALL, StandIn};
use crate::workspace::{Printed, ROOT, TINY, Workspace};

#[test]
fn a_file_that_is_not_code_is_refused_by_its_cause() {
    let workspace = Workspace::new(TINY);
    workspace.write("good.py", "a = 1\n");
    workspace.write("latin.py", b"a = 1\nb = '\xe9'\n");
    workspace.write("empty.py", "\u{feff} \r\n");
    workspace.write("wide.py", "a\0 \0=\0");
    fs::create_dir(workspace.path("folder")).unwrap();
    for (file, cause) in [
        ("latin.py", "latin.py, line 2: this is not UTF-8"),
        ("empty.py", "empty.py: it is empty"),
        ("wide.py", "NUL bytes"),
        ("folder", "folder: this is a folder"),
        ("absent.py", "absent.py: No such file"),
    ] {
        workspace.refuses(&format!("revise {file}"), cause);
        workspace.refuses(&format!("score good.py {file}"), cause);
    }
}

#[test]
fn bad_usage_is_refused_by_its_cause() {
    let workspace = Workspace::new(TINY);
    workspace.write("a.py", "a = 1\n");
    let foreign = format!("--calibrator {ROOT}/tests/fixtures/formats/calibrator-1.json");
    for (flags, cause) in [
        ("--lines 2:9", "the file has 1"),
        ("--lines 0:1", "not a span"),
        ("--task translate", "needs an instruction"),
        ("--min-confidence 70", "from 0 to 1"),
        ("--accept-from 0.2 --reject-under 0.5", "must rise"),
        ("--model ./absent", "no such folder"),
        ("--model a.py", "not a GGUF file"),
        ("--model .", "no config.json"),
        ("--calibrator a.py", "not a calibrator"),
        (&foreign, "the model is `tiny`, not `HuggingFaceTB/SmolLM2-135M-Instruct`"),
    ] {
        workspace.refuses(&format!("revise a.py --write {flags}"), cause);
    }
    if !cfg!(feature = "cuda") {
        workspace.refuses("revise a.py --device cuda", "--features cuda");
    }
    workspace.refuses("revise - --write", "needs a file");
    assert_eq!(workspace.read("a.py"), "a = 1\n");
}

#[test]
fn a_full_context_is_scored_and_one_token_more_is_refused() {
    let workspace = Workspace::new(TINY);
    workspace.write("a.py", "a\n");
    let prompt = workspace.json("score a.py a.py")["usage"]["prompt_tokens"].as_u64().unwrap() as usize;
    // One token for each byte, and a context of 1024.
    workspace.write("b.py", "b".repeat(1023 - prompt) + "\n");
    assert_eq!(workspace.json("score a.py b.py")["usage"]["output_tokens"], 1024 - prompt);
    workspace.write("b.py", "b".repeat(1024 - prompt) + "\n");
    workspace.refuses(
        "score a.py b.py",
        "1025 tokens for the prompt and the reply, and the limit is 1024; pick a part of the file with --lines",
    );
}

#[test]
fn odd_names_and_code_stay_text() {
    let workspace = Workspace::new(TINY);
    let name = "$(touch x) \"<script>\".py";
    workspace.write(name, "a = 1\n");
    workspace.write("b.py", "a = '\x1b[2J$(touch x)'\n");
    let shown = workspace.expect(0, &format!("score '{name}' b.py --tokens")).stdout;
    assert!(shown.starts_with(&format!("--- {name}\n")) && shown.contains("+a = '\\u{1b}[2J$(touch x)'"), "{shown}");
    assert!(!shown.contains('\x1b') && !workspace.path("x").exists());
}

#[test]
fn a_dash_reads_stdin() {
    let workspace = Workspace::new(TINY);
    workspace.write("a.py", "a = 1\n");
    workspace.write("b.py", "a = 2\n");
    let output =
        workspace.command("score a.py - --json").stdin(fs::File::open(workspace.path("b.py")).unwrap()).output();
    assert_eq!(Printed::with_status(0, output.unwrap()).stdout, workspace.expect(0, "score a.py b.py --json").stdout);
}

#[test]
fn as_the_first_process_of_a_container_it_ends_on_a_signal_and_the_server_still_drains() {
    const UNSHARE: [&str; 4] = ["--map-root-user", "--pid", "--fork", "--kill-child"];
    if !Command::new("unshare").args(UNSHARE).arg("true").status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this machine allows no PID namespace");
    }
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", r#"{"code": "a = 1\n"}"#);
    let engine = StandIn::start(vec![(STALL, serde_json::Value::Null)]);
    let run = format!("run cases.jsonl -o traces.jsonl --upstream {}", engine.url);
    for (line, signal, status) in
        [(&*run, Signal::TERM, 143), (&run, Signal::INT, 130), ("serve --port 0", Signal::TERM, 0)]
    {
        let mut unshare = Command::new("unshare");
        unshare.args(UNSHARE).arg(env!("CARGO_BIN_EXE_calibrev")).args(line.split(' ')).args(["--model", TINY]);
        let mut parent = unshare.current_dir(workspace.path("")).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(parent.stderr.take().unwrap()).lines();
        if line == run {
            engine.requests.recv().unwrap();
        } else {
            assert!(log.any(|line| line.unwrap().contains("listening")));
        }
        let child = fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent.id())).unwrap();
        kill_process(Pid::from_raw(child.trim().parse().unwrap()).unwrap(), signal).unwrap();
        assert_eq!(parent.wait().unwrap().code(), Some(status), "{line}");
    }
}
