//! The shipped calibrator is what our own commands make of the committed traces, and it is in use.

use std::fs;

use serde_json::Value;

use crate::workspace::{ROOT, TINY, Workspace, largest_gap};

const NAME: &str = "smollm2-1.7b-instruct-repair";

fn shipped() -> Value {
    serde_json::from_slice(&fs::read(format!("{ROOT}/calibrators/{NAME}.json")).unwrap()).unwrap()
}

#[test]
fn it_is_rebuilt_from_its_traces() {
    let workspace = Workspace::new(TINY);
    workspace.expect(0, &format!("fit {ROOT}/calibrators/traces/{NAME}.jsonl -o c.json --method global"));
    assert!(largest_gap(&serde_json::from_str(&workspace.read("c.json")).unwrap(), &shipped()) < 1e-6);
}

/// Rewording a prompt or moving a pin would otherwise silently leave the default model without a confidence.
#[test]
fn it_fits_the_default_models_manifest_and_prompt() {
    let manifest: Value = serde_json::from_str(include_str!("../../models/smollm2-1.7b-instruct.json")).unwrap();
    // A model without a manifest takes the default model's prompt, so this needs no large download.
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", r#"{"code": "a", "revision": "b"}"#);
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    let provenance = &shipped()["valid_for"]["provenance"];
    assert_eq!(provenance["model"], calibrev::Options::default().model);
    assert_eq!((&provenance["model"], &provenance["revision"]), (&manifest["name"], &manifest["revision"]));
    assert_eq!(provenance["prompt"], workspace.rows("out.jsonl")[0]["provenance"]["prompt"]);
}
