//! The shipped calibrators are in use. `tests/calibrators/` checks that they follow from their traces.

use std::fs;

use calibrev::Calibrator;
use serde_json::{Value, json};

use crate::workspace::{ROOT, TINY, Workspace, column};

fn read(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_slice(&fs::read(std::path::Path::new(ROOT).join(path)).unwrap()).unwrap()
}

fn files() -> Vec<std::path::PathBuf> {
    let all = fs::read_dir(format!("{ROOT}/calibrators")).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

#[test]
fn each_file_is_compiled_in_and_can_be_asked_for_by_name() {
    let workspace = Workspace::new("./absent");
    workspace.write("row.jsonl", r#"{"logprobs": [-0.1, -1]}"#);
    let listed = column(&workspace.json("calibrators"), "name");
    assert_eq!(listed.as_array().unwrap().len(), files().len());
    for file in files() {
        let calibrator = Calibrator::load(&file).unwrap();
        let name = &read(&file)["name"];
        assert!(Calibrator::shipped().contains(&calibrator), "add {file:?} to src/calibration/shipped.rs");
        assert_eq!(listed.as_array().unwrap().iter().filter(|own| *own == name).count(), 1);
        for asked in [name.as_str().unwrap(), file.file_stem().unwrap().to_str().unwrap()] {
            assert_eq!(workspace.json(&format!("apply {asked} row.jsonl"))[0]["calibrator"]["name"], *name);
        }
    }
}

#[test]
fn a_users_fit_never_takes_the_name_of_one() {
    let workspace = Workspace::new("./absent");
    let shipped = read("calibrators/smollm2-360m-instruct-repair.json");
    let row = |index: i32| {
        let mut row = shipped["valid_for"].clone();
        row["format"] = 1.into();
        row["logprobs"] = json!([-f64::from(index) / 100.0]);
        row["labels"] = json!({ "checks_passed": index % 7 > index / 10 });
        format!("{row}\n")
    };
    workspace.write("rows.jsonl", (0..60).map(row).collect::<String>());
    let name = shipped["name"].as_str().unwrap();
    assert_eq!(workspace.json("fit rows.jsonl -o mine.json")["name"], format!("custom-{name}"));
    assert!(Calibrator::shipped().iter().all(|calibrator| !calibrator.name().starts_with("custom")));
    workspace.refuses(&format!("fit rows.jsonl -o other.json --name {name}"), "name of a shipped calibrator");
}

#[test]
fn a_fit_for_another_model_can_start_from_one() {
    let workspace = Workspace::new("./absent");
    let row = |index: i32| {
        let words = json!({ "added": 1, "added_named": 0, "removed": 1, "removed_named": 0 });
        let edit = json!({ "tokens": [0], "input_tokens": 2, "removed_tokens": 1, "added_tokens": 1, "words": words });
        let logprobs = [-f64::from(index) / 10.0, 0.0];
        let row = json!({ "format": 1, "logprobs": logprobs, "rank": 1, "prompt_tokens": 90, "edit": edit, "correct": index % 3 == 0 });
        format!("{row}\n")
    };
    workspace.write("rows.jsonl", (0..30).map(row).collect::<String>());
    let fitted = workspace.json("fit rows.jsonl -o mine.json --start-from any-model-repair");
    assert_eq!(fitted["choice"], "Started from any-model-repair-checks_passed.");
    assert_eq!(workspace.json("apply mine.json rows.jsonl")[0]["calibrator"]["route"], "global");
    workspace.refuses("fit rows.jsonl -o other.json --start-from smollm2-360m-instruct-repair", "lacks a feature");
    workspace.write("more.jsonl", (30..60).map(row).collect::<String>());
    let poor = workspace.json("fit more.jsonl -o other.json --start-from mine.json");
    assert!(poor["cross_validation"]["warnings"].to_string().contains("has shown no skill"));
    workspace.refuses("fit rows.jsonl -o other.json --start-from nowhere", "No such file");
}

/// Rewording a prompt or moving a pin would otherwise silently leave a model without a confidence.
#[test]
fn they_fit_their_models_manifests_and_prompts() {
    // A model without a manifest takes the default model's prompt, so this needs no large download.
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", r#"{"code": "a", "revision": "b"}"#);
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    let manifest = |model: &Value| {
        read(format!("models/{}.json", model.as_str().unwrap().rsplit('/').next().unwrap().to_lowercase()))
    };
    for file in files().into_iter().filter(|file| !file.to_string_lossy().contains("any-model-")) {
        let provenance = &read(file)["valid_for"]["provenance"];
        let own = manifest(&provenance["model"]);
        let default = manifest(&json!(calibrev::Options::default().model));
        assert_eq!((&provenance["model"], &provenance["revision"]), (&own["name"], &own["revision"]));
        assert_eq!(own["prompt"], default["prompt"]);
        assert_eq!(provenance["prompt"], workspace.rows("out.jsonl")[0]["provenance"]["prompt"]);
    }
}
