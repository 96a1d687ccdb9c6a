//! The loop from served revisions, through feedback and `fit`, back to the running server.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sidecar::{Sidecar, expect, refused};
use crate::workspace::{OWN_ROWS, ROOT, TINY, Workspace, column};

fn holds(workspace: &Workspace, name: &str, text: &str) -> bool {
    String::from_utf8_lossy(&fs::read(workspace.path(name)).unwrap()).contains(text)
}

#[test]
fn feedback_becomes_a_calibrator_that_serves_without_a_restart() {
    let workspace = Workspace::new(TINY);
    fs::create_dir(workspace.path("shelf")).unwrap();
    let sidecar = Sidecar::start(&workspace, "--store store.db --calibrators shelf --no-record");
    let score = |index: usize, task: &str| {
        let case = json!({ "code": format!("SECRET = {index}"), "revision": format!("SECRET = {}", 7 * index + 1), "task": task });
        sidecar.answer("/v1/score", case)["revisions"][0].take()
    };
    let label = |revision: &Value, correct: bool| {
        sidecar.answer("/v1/feedback", json!({ "trace_id": revision["trace_id"], "checks_passed": correct }))
    };
    for index in 0..30 {
        let revision = score(index, "repair");
        assert!(revision["confidence"].is_null());
        label(&revision, index % 3 == 0);
    }
    label(&score(0, "refinement"), true);
    // Neither of these has the label that most have.
    score(40, "repair");
    sidecar.answer("/v1/feedback", json!({ "trace_id": score(41, "repair")["trace_id"], "correct": false }));
    refused(
        404,
        sidecar.post("/v1/feedback", &json!({ "trace_id": "absent", "correct": true })),
        "no trace has that id",
    );
    assert!(!holds(&workspace, "store.db", "SECRET"));

    workspace.refuses("fit store.db -o shelf/mine.json", "--where");
    let fitted = workspace.json("fit store.db -o shelf/mine.json --where task=repair --name mine --method global");
    assert_eq!(
        [&fitted["cross_validation"]["n"], &fitted["cross_validation"]["left_out"]["otherwise labelled"]],
        [30, 1]
    );
    let served = score(0, "repair");
    assert_eq!(
        served["confidence"],
        workspace.json("apply shelf/mine.json store.db --where task=repair")[0]["confidence"]
    );
    assert!(served["confidence"].is_f64() && score(0, "refinement")["confidence"].is_null());

    label(&served, true);
    label(&served, false);
    assert_eq!(sidecar.metric("calibrev_calibration_rows{calibrator=\"mine\""), 1.0);
    assert_eq!(json!(sidecar.metric("calibrev_calibration_error{calibrator=\"mine\"")), served["confidence"]);

    workspace.write("shelf/mine.json", "{ half a file");
    assert_eq!(score(0, "repair")["confidence"], served["confidence"]);
    let listed = expect(200, sidecar.get("/v1/calibrators"));
    assert_eq!((&listed["data"][0]["name"], column(&listed["broken"], "file")), (&json!("mine"), json!(["mine.json"])));
    assert_eq!(sidecar.metric("calibrev_broken_calibrators"), 1.0);
    // A refit under the same name starts its live figures afresh.
    workspace.expect(0, "fit store.db -o new.json --where task=repair --name mine --method global");
    fs::rename(workspace.path("new.json"), workspace.path("shelf/mine.json")).unwrap();
    assert!(!sidecar.get("/metrics").send().unwrap().text().unwrap().contains("mine"));
    fs::remove_file(workspace.path("shelf/mine.json")).unwrap();
    assert!(score(0, "repair")["confidence"].is_null());
}

#[test]
fn calibrate_agrees_with_apply_and_code_is_stored_on_request() {
    let workspace = Workspace::new(TINY);
    let row = json!({ "logprobs": [-0.3, -0.1], "text": "SECRET" });
    workspace.write("rows.csv", OWN_ROWS);
    workspace.write("row.jsonl", row.to_string());
    workspace.expect(0, "fit rows.csv -o c.json");
    assert!(Sidecar::start(&workspace, "").answer("/v1/calibrate", row.clone())["confidence"].is_null());
    let sidecar = Sidecar::start(&workspace, "--calibrator c.json --store store.db --store-text");
    assert_eq!(
        sidecar.answer("/v1/calibrate", row)["confidence"],
        workspace.json("apply c.json row.jsonl")[0]["confidence"]
    );
    assert!(holds(&workspace, "store.db", "SECRET"));
}

#[test]
fn a_calibrator_of_some_other_engines_rows_judges_our_revisions_only_by_name() {
    let workspace = Workspace::new(TINY);
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json --name theirs");
    let sidecar = Sidecar::start(&workspace, "--calibrators .");
    let judge = |name: Value| {
        sidecar.answer("/v1/score", json!({ "code": "a", "revision": "b", "calibrator": name }))["revisions"][0]["calibrator"]["name"].take()
    };
    assert_eq!([json!(null), json!("theirs")].map(judge), ["any-model-supplied-repair-checks_passed", "theirs"]);
    assert_eq!(sidecar.answer("/v1/calibrate", json!({ "logprobs": [-1] }))["calibrator"]["name"], "theirs");
}

#[test]
fn no_acknowledged_feedback_is_lost_across_twenty_kills() {
    let workspace = Workspace::new(TINY);
    let mut acknowledged = BTreeSet::new();
    for round in 0..20 {
        let sidecar = Sidecar::start(&workspace, "--store store.db");
        let (sender, ids) = mpsc::channel();
        let write = || {
            let post =
                |route, body| sidecar.post(route, &body).send().ok()?.error_for_status().ok()?.json::<Value>().ok();
            let id = post("/v1/calibrate", json!({ "logprobs": vec![-0.5; 2000] }))?["trace_id"].take();
            post("/v1/feedback", json!({ "trace_id": id, "correct": true }))?;
            sender.send(id.to_string()).ok()
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| while write().is_some() {})));
            acknowledged.extend(ids.iter().take(3));
            thread::sleep(Duration::from_micros(700 * round));
            sidecar.signal(Signal::KILL);
        });
        acknowledged.extend(ids.try_iter());
    }
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    let labelled = column(&workspace.json("apply c.json store.db"), "id");
    let labelled: BTreeSet<String> = labelled.as_array().unwrap().iter().map(Value::to_string).collect();
    assert!(acknowledged.len() >= 60 && acknowledged.is_subset(&labelled), "{:?}", &acknowledged - &labelled);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let workspace = Workspace::new(TINY);
    fs::copy(format!("{ROOT}/tests/fixtures/formats/store-1.db"), workspace.path("store.db")).unwrap();
    let sidecar = Sidecar::start(&workspace, "--store store.db");
    assert_eq!(sidecar.metric("calibrev_store_rows{state=\"unlabelled\"}"), 1.0);
    let figures = workspace.json("fit store.db -o c.json --method global")["cross_validation"].take();
    assert_eq!(json!([figures["n"], figures["base_rate"]]), json!([4, 0.5]));
}
