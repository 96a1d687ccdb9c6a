//! Rows as users really bring them, and input past a limit.

use std::fs::File;

use serde_json::json;

use crate::workspace::{OWN_ROWS, Printed, TINY, Workspace, largest_gap};

fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |table, index| table + &row(index) + "\n")
}

#[test]
fn copies_earn_no_certificate_after_an_import_either() {
    let workspace = Workspace::new("./absent");
    workspace.write("rows.csv", table("score,correct", 640, |index| format!("{},{}", index % 16, index % 16 > 7)));
    workspace.expect(0, "import rows.csv -o traces.jsonl");
    for file in ["rows.csv", "traces.jsonl"] {
        let printed = workspace.expect(1, &format!("fit {file} -o c.json --precision 0.9"));
        assert!(printed.stderr.contains("624 rows look like copies"), "{}", printed.stderr);
    }
}

#[test]
fn weights_move_the_confidence_and_survive_an_import() {
    let workspace = Workspace::new("./absent");
    let row = |index: usize| format!("{};{};{}", index % 10, index / 10 % 2, ["0,5", "1,5"][index / 10 % 2]);
    workspace.write("rows.csv", table("score;correct;Weight", 200, row));
    workspace.write("new.csv", "score\n5\n");
    workspace.expect(0, "import rows.csv -o traces.jsonl");
    for file in ["rows.csv", "traces.jsonl"] {
        let fitted = workspace.json(&format!("fit {file} -o c.json"));
        assert!(largest_gap(&fitted["cross_validation"]["base_rate"], &json!(0.75)) < 1e-12);
        assert!(largest_gap(&workspace.json("apply c.json new.csv")[0]["confidence"], &json!(0.75)) < 1e-6);
    }
}

#[test]
fn a_users_own_columns_change_no_number() {
    let workspace = Workspace::new("./absent");
    let row = |index: usize| json!({ "score": index, "correct": index * 7919 % 200 < index });
    let own = |index: usize| {
        let mut row = row(index);
        // It would give the label away.
        row["rank"] = json!(if row["correct"] == true { 1 } else { 2 });
        row["status"] = json!(["merged", "unchanged"][index % 2]);
        row["task"] = json!(format!("problem {}", index % 7));
        row["labels"] = json!(["bug"]);
        row.to_string()
    };
    workspace.write("plain.jsonl", table("", 200, |index| row(index).to_string()));
    workspace.write("own.jsonl", table("", 200, own));
    let [plain, own] = ["plain", "own"].map(|name| {
        workspace.expect(0, &format!("fit {name}.jsonl -o c.json"));
        workspace.json(&format!("apply c.json {name}.jsonl"))
    });
    assert_eq!(plain, own);
    assert_eq!(workspace.json("evaluate c.json own.jsonl --where 'task=problem 6'")["n"], 28);
}

#[test]
fn no_command_reads_a_device_for_ever() {
    let workspace = Workspace::new(TINY);
    workspace.write("rows.csv", OWN_ROWS);
    for line in [
        "revise /dev/zero",
        "run /dev/zero -o traces.jsonl",
        "import /dev/urandom -o traces.jsonl",
        "import rows.csv --labels /dev/zero -o traces.jsonl",
        "fit /dev/zero -o c.json",
        "apply /dev/zero rows.csv",
    ] {
        workspace.refuses(line, "more than 16 MiB");
    }
    let output = workspace.command("fit - -o c.json").stdin(File::open("/dev/zero").unwrap()).output().unwrap();
    assert!(Printed::with_status(2, output).stderr.contains("more than 16 MiB"));
}

#[test]
fn results_that_meet_a_full_disk_are_worth_a_retry() {
    let output = Workspace::new("./absent").command("calibrators").stdout(File::create("/dev/full").unwrap()).output();
    assert!(Printed::with_status(3, output.unwrap()).stderr.contains("No space left"));
}
