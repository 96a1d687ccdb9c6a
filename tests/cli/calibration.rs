//! `fit`, `apply` and `evaluate` on users' own rows.

use std::process::Command;

use serde_json::json;

use crate::workspace::{OWN_ROWS, ROOT, Workspace, column, json_lines, largest_gap};

/// The model does not exist, which shows that none is loaded.
fn fitted() -> Workspace {
    let workspace = Workspace::new("./absent");
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json --method global");
    workspace
}

#[test]
fn packed_rows_read_like_plain_ones_and_a_cut_pack_is_refused() {
    let workspace = fitted();
    // Joined with `cat`, a pack has several members.
    let pack = "(head -n 3 rows.csv | gzip; tail -n +4 rows.csv | gzip) > rows.gz; head -c -9 rows.gz > cut.gz";
    assert!(Command::new("sh").args(["-c", pack]).current_dir(workspace.path("")).status().unwrap().success());
    assert_eq!(workspace.json("apply c.json rows.gz"), workspace.json("apply c.json rows.csv"));
    workspace.refuses("apply c.json cut.gz", "cut.gz: cannot unpack it");
}

#[test]
fn bash_completes_a_flag() {
    let workspace = Workspace::new("./absent");
    workspace.write("completion", workspace.expect(0, "completions bash").stdout);
    let ask = ". ./completion; COMP_WORDS=(calibrev fit --prec); COMP_CWORD=2; _calibrev calibrev --prec fit; echo $COMPREPLY";
    let printed = Command::new("bash").args(["-c", ask]).current_dir(workspace.path("")).output().unwrap();
    assert_eq!(String::from_utf8(printed.stdout).unwrap(), "--precision\n");
}

#[test]
fn apply_prints_a_line_for_each_row_and_needs_no_labels() {
    let workspace = fitted();
    workspace.write(
        "new.jsonl",
        "{\"logprobs\": [0, -0.01], \"id\": \"sure\"}\n{\"logprobs\": [-0.6]}\n{\"logprobs\": [-9999]}\n",
    );
    let apply = "apply c.json new.jsonl --accept-from 0.7 --reject-under 0.3";
    let rows = json_lines(&workspace.expect(0, apply).stdout).into();
    assert_eq!(column(&rows, "id"), json!(["sure", "2", "3"]));
    assert_eq!(column(&rows, "decision"), json!(["accept", "review", "reject"]));
    assert_eq!(
        rows[0]["calibrator"],
        json!({"name": "custom-rows-correct", "label": "correct", "route": "global", "certified": false})
    );
    assert_eq!(workspace.json(apply), rows);
}

#[test]
fn evaluate_warns_of_overlap_and_copes_with_one_label() {
    let workspace = fitted();
    let printed = workspace.expect(0, "evaluate c.json rows.csv");
    assert!(printed.stdout.contains("noise floor") && printed.stderr.contains("6 of 6 rows overlap"));
    workspace.write("right.csv", "logprobs,correct\n-0.3,1\n");
    let figures = workspace.json("evaluate c.json right.csv");
    assert_eq!(
        json!([figures["n"], figures["base_rate"], figures["skill"], figures["auroc"], figures["warnings"]]),
        json!([1, 1.0, null, null, []])
    );
}

#[test]
fn a_failed_fit_harms_no_file() {
    let workspace = fitted();
    let before = workspace.read("c.json");
    workspace.write("right.csv", "score,correct\n1,1\n2,1\n");
    workspace.refuses("fit right.csv -o c.json", "same label");
    workspace.refuses("fit rows.csv -o c.json --score attention", "rows.csv, line 2: field `attention` is missing");
    workspace.refuses("fit rows.csv -o c.json --label exact_match", "rows.csv, line 2: field `labels.exact_match`");
    workspace.refuses("fit rows.csv -o rows.csv", "is not a calibrator");
    workspace.refuses("fit rows.csv -o absent/c.json", "cannot write");
    assert_eq!([workspace.read("c.json"), workspace.read("rows.csv")], [before, OWN_ROWS.into()]);
}

#[test]
fn a_damaged_or_newer_calibrator_is_refused() {
    let workspace = fitted();
    let text = workspace.read("c.json");
    workspace.write("cut.json", &text[..text.len() / 2]);
    workspace.refuses("apply cut.json rows.csv", "cut.json: this is not a calibrator file");
    workspace.write("new.json", text.replace("\"format\": 1", "\"format\": 3"));
    workspace.refuses("apply new.json rows.csv", "version 3");
    workspace.write("windows.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(workspace.json("apply windows.json rows.csv"), workspace.json("apply c.json rows.csv"));
}

#[test]
fn a_precision_that_cannot_be_certified_misses_its_goal() {
    let workspace = fitted();
    assert!(workspace.expect(1, "fit rows.csv -o c.json --precision 0.9").stderr.contains("not enough data"));
    workspace.refuses("fit rows.csv -o c.json --precision 1", "strictly between");
    workspace.write(
        "many.csv",
        (0..400).fold("score,correct\n".to_owned(), |rows, index| format!("{rows}{index},{}\n", index > 150)),
    );
    assert!(
        workspace.expect(0, "fit many.csv -o c.json --precision 0.9").stdout.contains("precision 0.9 is certified")
    );
    assert!(workspace.expect(0, "evaluate c.json many.csv").stdout.contains("from the certified"));
    let best = &workspace.json("apply c.json many.csv")[399];
    assert_eq!(json!([best["decision"], best["calibrator"]["certified"]]), json!(["accept", true]));
}

#[test]
fn a_spreadsheets_file_gives_the_same_calibrator_as_a_clean_one() {
    let workspace = fitted();
    let rows = (0..30).map(|index| (f64::from(index) / 32.0, index % 3 == 0 || index > 20));
    let clean: String =
        rows.clone().map(|(score, correct)| format!("{}\n", json!({ "score": score, "correct": correct }))).collect();
    let saved: String =
        rows.map(|(score, correct)| format!("{score};{correct}\r\n;\r\n").replace('.', ",").to_uppercase()).collect();
    workspace.write("clean.jsonl", clean);
    workspace.write("saved.csv", format!("\u{feff}Review results;\r\n\r\nScore;Correct\r\n{saved}"));
    workspace.expect(0, "fit clean.jsonl -o clean.json");
    workspace.expect(0, "fit saved.csv -o saved.json");
    assert_eq!(workspace.read("clean.json"), workspace.read("saved.json"));
}

#[test]
fn calibrators_of_format_1_open_whole_and_answer_as_they_did() {
    let workspace = Workspace::new("./absent");
    let formats = format!("{ROOT}/tests/fixtures/formats");
    for method in ["local", "combined"] {
        let stored = format!("{formats}/calibrator-1-{method}");
        let read = |ending: &str| std::fs::read_to_string(format!("{stored}{ending}")).unwrap();
        let mut answers = workspace.json(&format!("apply {stored}.json {formats}/traces-1-imported.jsonl"));
        for answer in answers.as_array_mut().unwrap().iter_mut().filter_map(|answer| answer.as_object_mut()) {
            assert_eq!(json!(["range", "verdicts"].map(|field| answer.shift_remove(field))), json!([null, 0]));
        }
        assert!(largest_gap(&answers, &serde_json::from_str(&read(".answers.json")).unwrap()) < 1e-12);
        calibrev::Calibrator::load(format!("{stored}.json")).unwrap().save(workspace.path("again.json")).unwrap();
        assert_eq!(workspace.read("again.json"), read(".json"));
    }
}
