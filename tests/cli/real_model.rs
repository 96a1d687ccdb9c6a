//! `revise` and `score` on SmolLM2-135M-Instruct, which the first run downloads.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use calibrev::{Case, Options, Reviser};
use serde_json::{Value, json};

use crate::workspace::{OWN_ROWS, Printed, ROOT, SMALL, Workspace, column, largest_gap};

const CODE: &str =
    "def total(items):\n    result = 0\n    for item in items:\n        result -= item\n    return result\n";

fn with_code(code: &str) -> Workspace {
    let workspace = Workspace::new(SMALL);
    workspace.write("a.py", code);
    workspace
}

/// So small a model leaves the code alone unless it is told the fix, and `--write` declines a forced edit.
fn with_fix_spelled_out(code: &str) -> Workspace {
    let mut workspace = with_code(code);
    workspace.set("CALIBREV_INSTRUCTION", "Change -= to +=.");
    workspace
}

/// From `tests/oracles/models.py`.
fn oracle() -> (Workspace, Value) {
    let expected: Value =
        serde_json::from_slice(&fs::read(format!("{ROOT}/tests/fixtures/135m-expected.json")).unwrap()).unwrap();
    let mut workspace = with_code(expected["code"].as_str().unwrap());
    workspace.write("b.py", expected["revision"].as_str().unwrap());
    workspace.set("CALIBREV_INSTRUCTION", expected["instruction"].as_str().unwrap());
    (workspace, expected)
}

#[test]
fn prompt_probabilities_and_attention_agree_with_transformers() {
    let (workspace, expected) = oracle();
    let outcome = workspace.json("score a.py b.py --tokens --arithmetic exact");
    let tokens = &outcome["revisions"][0]["tokens"];
    assert_eq!((&outcome["prompt_ids"], &column(tokens, "id")), (&expected["prompt"], &expected["reply"]));
    assert!(
        outcome["usage"]["prompt_tokens"].as_u64().unwrap() + outcome["usage"]["output_tokens"].as_u64().unwrap() > 350
    );
    let gaps = [("logprob", "logprobs"), ("attention", "attention")]
        .map(|(ours, theirs)| largest_gap(&column(tokens, ours), &expected[theirs]));
    println!("largest gaps in log-probability and attention mass: {gaps:?}");
    assert!(gaps[0] < 1e-3 && gaps[1] < 1e-3);
    let bytes: Vec<Vec<u8>> = serde_json::from_value(column(tokens, "bytes")).unwrap();
    assert_eq!(String::from_utf8(bytes.concat()).unwrap(), expected["revision"]);
}

#[test]
fn drafting_gives_the_same_bits_in_a_third_of_the_passes() {
    let (workspace, _) = oracle();
    let [drafted, plain] =
        ["", "--no-draft --threads 1"].map(|flags| workspace.json(&format!("revise a.py --tokens {flags}")));
    assert_eq!(drafted["revisions"], plain["revisions"]);
    let passes = |outcome: &Value| outcome["usage"]["passes"].as_u64().unwrap();
    assert!(3 * passes(&drafted) <= passes(&plain), "{} and {}", drafted["usage"], plain["usage"]);
}

#[test]
fn a_request_is_the_same_alone_and_after_others() {
    let mut options = Options::default();
    options.model = SMALL.into();
    let mut reviser = Reviser::new(options).unwrap();
    let alone = reviser.revise(&Case::new(CODE)).unwrap();
    reviser.score(&Case::new(CODE.replace("items", "rows")), "pass").unwrap();
    reviser.revise(&Case::new("")).unwrap_err();
    let after = reviser.revise(&Case::new(CODE)).unwrap();
    assert!(alone.usage.cached_tokens == 0 && after.usage.cached_tokens > 0);
    assert_eq!(alone.revisions, after.revisions);
}

#[test]
fn an_unchanged_greedy_answer_becomes_a_real_proposal() {
    let workspace = with_code(CODE);
    let greedy = &workspace.json("revise a.py --allow-unchanged --tokens")["revisions"][0];
    assert_eq!((&greedy["status"], &greedy["text"], &greedy["diff"]), (&json!("unchanged"), &json!(CODE), &json!("")));
    let proposal = &workspace.json("revise a.py --tokens")["revisions"][0];
    assert_eq!(proposal["status"], "changed");
    let fork = proposal["branch"]["token"].as_u64().unwrap() as usize;
    assert_eq!(proposal["tokens"][fork]["logprob"], greedy["tokens"][fork]["rival_logprob"]);
    assert!(workspace.expect(1, "revise a.py --write").stderr.contains("this change was forced"));
    assert!(
        workspace
            .expect(1, "revise a.py --allow-unchanged --write")
            .stderr
            .contains("not written: the revision is unchanged")
    );
}

#[test]
fn a_file_gets_the_same_edit_however_it_was_saved() {
    let as_saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace("    ", "\t").replace('\n', "\r\n"));
    let workspace = with_fix_spelled_out(CODE);
    let clean = workspace.json("revise a.py")["revisions"][0].take();
    workspace.write("real.py", as_saved(CODE));
    fs::set_permissions(workspace.path("real.py"), fs::Permissions::from_mode(0o750)).unwrap();
    std::os::unix::fs::symlink("real.py", workspace.path("link.py")).unwrap();

    assert_eq!(workspace.json("revise link.py --write")["revisions"][0]["scores"], clean["scores"]);
    assert_eq!(workspace.read("real.py"), as_saved(clean["text"].as_str().unwrap()));
    assert_ne!(workspace.read("real.py"), as_saved(CODE));
    assert!(workspace.path("link.py").is_symlink());
    assert_eq!(fs::metadata(workspace.path("real.py")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn code_with_a_fence_and_a_control_token_comes_back_whole() {
    let fenced =
        "TEMPLATE = \"\"\"Example:\n```python\nprint(1)\n```\nDone.\n\"\"\"\n\n\ndef add(a, b):\n    return a - b\n";
    let controlled =
        "def strip(text):\n    return text.replace(\"<|im_end|>\", \"\")\n\n\ndef add(a, b):\n    return a - b\n";
    for (code, marker) in [(fenced, "\n```\nDone."), (controlled, "<|im_end|>")] {
        let outcome = with_code(code).json("revise a.py --allow-unchanged --tokens");
        let text = outcome["revisions"][0]["text"].as_str().unwrap();
        assert!(text.split_once(marker).is_some_and(|(_, rest)| rest.contains("def add(a, b):")), "{text}");
        let end_tokens = outcome["prompt_ids"].as_array().unwrap().iter().filter(|&id| id == 2);
        assert_eq!(end_tokens.count(), 2, "only the template's own");
    }
}

#[test]
fn with_lines_the_rest_of_a_long_file_keeps_its_bytes() {
    let filler = |name: &str| (0..1500).map(|index| format!("{name}_{index} = {index}\r\n")).collect::<String>();
    let above = filler("above");
    let below = filler("below");
    let workspace = with_fix_spelled_out(&format!("{above}{CODE}{below}"));
    workspace.refuses("revise a.py", "--lines");
    workspace.expect(0, "revise a.py --lines 1502:1505 --context-tokens 60 --write");
    let saved = workspace.read("a.py");
    let middle =
        saved.strip_prefix(&format!("{above}def total(items):\n")).and_then(|rest| rest.strip_suffix(&below)).unwrap();
    assert!(!CODE.ends_with(middle) && !middle.contains("below_"), "{middle}");
}

#[test]
fn without_a_record_a_confidence_needs_a_calibrator_and_guards_the_file() {
    let mut workspace = with_code(CODE);
    workspace.set("CALIBREV_NO_RECORD", 1);
    let printed = workspace.expect(1, "revise a.py --json --write --min-confidence 0.01");
    let outcome: Value = serde_json::from_str(&printed.stdout).unwrap();
    let revision = outcome["revisions"][0].as_object().unwrap();
    assert!(["confidence", "decision", "calibrator"].iter().all(|field| revision[*field].is_null()));
    assert!(!revision.contains_key("tokens") && outcome.get("prompt_ids").is_none());
    assert!(printed.stderr.contains("calibrev fit") && printed.stderr.contains("not written"));

    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    let printed = workspace.expect(1, "revise a.py --calibrator c.json --write --min-confidence 0.99");
    for part in ["--- a.py\n+++ a.py\n@@", "% that it is correct", "Decision    review", "Least sure tokens"] {
        assert!(printed.stdout.contains(part), "{}", printed.stdout);
    }
    assert_eq!(workspace.read("a.py"), CODE);
}

#[test]
fn a_file_that_changes_meanwhile_is_not_overwritten() {
    let workspace = with_fix_spelled_out(CODE);
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    // The calibrator is read after the code, so a pipe in its place holds the command at the right moment.
    assert!(Command::new("mkfifo").arg(workspace.path("pipe")).status().unwrap().success());
    let child = workspace
        .command("revise a.py --write --reject-under 0 --calibrator pipe")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = fs::File::options().write(true).open(workspace.path("pipe")).unwrap();
    workspace.write("a.py", "edited = True\n");
    pipe.write_all(workspace.read("c.json").as_bytes()).unwrap();
    drop(pipe);
    assert!(
        Printed::with_status(1, child.wait_with_output().unwrap()).stderr.contains("changed while the model worked")
    );
    assert_eq!(workspace.read("a.py"), "edited = True\n");
}

#[test]
fn a_copy_in_a_folder_is_recognised_as_the_pinned_model() {
    let workspace = with_code(CODE);
    let from_hub = workspace.json("score a.py a.py");
    let manifest: Value = serde_json::from_str(include_str!("../../models/smollm2-135m-instruct.json")).unwrap();
    let snapshots = hf_hub::resolve_cache_dir().join(format!("models--{}/snapshots", SMALL.replace('/', "--")));
    std::os::unix::fs::symlink(snapshots.join(manifest["revision"].as_str().unwrap()), workspace.path("copy")).unwrap();
    let from_folder = workspace.json("score a.py a.py --model copy");
    assert_eq!((&from_folder["model"], &from_folder["revisions"]), (&json!(SMALL), &from_hub["revisions"]));
}
