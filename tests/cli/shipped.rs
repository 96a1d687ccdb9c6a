//! The shipped calibrators are what our own commands make of the committed traces, and they are in use.

use std::fs;

use serde_json::Value;

use crate::workspace::{ROOT, TINY, Workspace, largest_gap};

/// The default model first.
const MODELS: [&str; 2] = ["smollm2-1.7b-instruct", "smollm2-360m-instruct"];

fn read(path: String) -> Value {
    serde_json::from_slice(&fs::read(format!("{ROOT}/{path}")).unwrap()).unwrap()
}

fn shipped(model: &str) -> Value {
    read(format!("calibrators/{model}-repair.json"))
}

#[test]
fn they_are_rebuilt_from_their_traces() {
    for model in MODELS {
        let files = fs::read_dir(format!("{ROOT}/calibrators/traces/{model}")).unwrap();
        let mut files: Vec<_> = files.map(|file| file.unwrap().path().display().to_string()).collect();
        files.sort();
        let workspace = Workspace::new(TINY);
        workspace.expect(0, &format!("fit {} -o c.json --method combined", files.join(" ")));
        assert!(largest_gap(&serde_json::from_str(&workspace.read("c.json")).unwrap(), &shipped(model)) < 1e-5);
    }
}

/// Rewording a prompt or moving a pin would otherwise silently leave a model without a confidence.
#[test]
fn they_fit_their_models_manifests_and_prompts() {
    // A model without a manifest takes the default model's prompt, so this needs no large download.
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", r#"{"code": "a", "revision": "b"}"#);
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    let default = read(format!("models/{}.json", MODELS[0]));
    assert_eq!(default["name"], calibrev::Options::default().model);
    for model in MODELS {
        let (manifest, provenance) = (read(format!("models/{model}.json")), &shipped(model)["valid_for"]["provenance"]);
        assert_eq!((&provenance["model"], &provenance["revision"]), (&manifest["name"], &manifest["revision"]));
        assert_eq!(manifest["prompt"], default["prompt"]);
        assert_eq!(provenance["prompt"], workspace.rows("out.jsonl")[0]["provenance"]["prompt"]);
    }
}
