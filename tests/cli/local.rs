//! Local calibration from end to end: text rows, the real sentence embedder, the report and the comparison.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::workspace::{SMALL, TINY, Workspace, column, json_lines, largest_gap};

const MARKUP: &str = "</pre><script>alert(\"x\")</script>";

/// Arithmetic and SQL, in which a high score means opposite things.
fn two_kinds(rows: std::ops::Range<usize>) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(rows.start as u64);
    let row = |index: usize| {
        let is_sql = index % 2 == 1;
        let weakest = random.random_range(0.01..1.0_f64);
        let text = if is_sql {
            format!("SELECT name FROM users WHERE id = {index}; -- {MARKUP}")
        } else {
            format!("total = price * {index}\n")
        };
        let correct = random.random_bool(weakest) != is_sql;
        format!(
            "{}\n",
            json!({ "id": format!("<b>{index}"), "logprobs": [-0.001, weakest.ln()], "correct": correct, "text": text })
        )
    };
    rows.map(row).collect()
}

#[test]
fn embeddings_agree_with_transformers() {
    let expected: Value = serde_json::from_str(include_str!("../fixtures/embedder-expected.json")).unwrap();
    let workspace = Workspace::new(TINY);
    let rows =
        expected.as_array().unwrap().iter().map(|row| format!("{}\n", json!({ "score": 1, "text": row["text"] })));
    workspace.write("rows.jsonl", rows.collect::<String>());
    workspace.expect(0, "import rows.jsonl -o out.jsonl --embed --no-text");
    assert!(
        largest_gap(&column(&workspace.rows("out.jsonl").into(), "embedding"), &column(&expected, "embedding")) < 1e-4
    );
    assert!(!workspace.read("out.jsonl").contains("return"));
    workspace.refuses("import out.jsonl -o rows.jsonl", "is not an earlier import");
}

#[test]
fn text_rows_give_a_local_calibrator_that_every_command_can_use() {
    let workspace = Workspace::new(TINY);
    workspace.write("train.jsonl", two_kinds(0..300));
    workspace.write("test.jsonl", two_kinds(300..400));
    assert_eq!(workspace.json("fit train.jsonl -o c.json")["method"], "local");

    // An embedding that was stored gives the same answers as one computed on the spot.
    workspace.expect(0, "import test.jsonl -o embedded.jsonl --embed --no-text");
    let applied = json_lines(&workspace.expect(0, "apply c.json test.jsonl").stdout);
    assert_eq!(json!(applied), workspace.json("apply c.json embedded.jsonl"));
    let routes = [0, 1].map(|row| applied[row]["calibrator"]["route"].as_str().unwrap());
    assert!(routes[0] != routes[1] && routes.iter().all(|route| route.starts_with("cluster ")), "{routes:?}");

    workspace.write("a.py", "total = price + 7\n");
    workspace.write("b.py", "total = price * 7\n");
    assert!(workspace.expect(0, "score a.py b.py --calibrator c.json").stdout.contains(&format!("({})", routes[0])));

    let figures = workspace.json("evaluate c.json test.jsonl --report page.html");
    assert!(
        figures["skill"].as_f64().unwrap() > 0.15
            && column(&figures["slices"], "name") == json!(["cluster 1", "cluster 2"])
    );
    let page = workspace.read("page.html");
    assert_eq!(page.matches("<svg").count(), 8, "four of the rows, the map, all curves, and one for each cluster");
    assert!(page.contains("&lt;script&gt;alert(") && page.contains("&lt;b&gt;3"));
    assert!(["<script", "<b>3", "src=", "href=", "url(", "NaN"].iter().all(|markup| !page.contains(markup)));
    workspace.refuses("evaluate c.json embedded.jsonl --report test.jsonl", "is not one of our reports");

    let table = workspace.json("compare train.jsonl embedded.jsonl");
    assert_eq!(
        column(&table, "score"),
        json!(["min", "min", "lowest_k", "lowest_k", "mean", "mean", "likelihood", "likelihood"])
    );
    assert_eq!(json!([table[1]["method"], table[1]["brier"]]), json!(["local", figures["brier"]]));
    assert!(table[0]["method"] == "global" && table[0]["skill"].as_f64().unwrap() < 0.05);
}

/// The kinds are told apart by the generator's own states, and the labels go by kind.
#[test]
fn our_own_traces_give_a_local_calibrator_for_score() {
    let workspace = Workspace::new(TINY);
    let case = |index: usize| {
        let revision = if index.is_multiple_of(2) {
            format!("aaaa{index}aaaaaaaaaaaaaaaaaaaa")
        } else {
            format!("ZZZZ{index}ZZZZZZZZZZZZZZZZZZZZ")
        };
        let is_right = index.is_multiple_of(2) != index.is_multiple_of(11);
        json!({ "code": "x", "revision": revision, "reference": if is_right { &revision } else { "y" } })
    };
    workspace.write("cases.jsonl", (0..260).map(|index| format!("{}\n", case(index))).collect::<String>());
    workspace.expect(0, "run cases.jsonl -o traces.jsonl --no-text");
    workspace.expect(0, "fit traces.jsonl -o c.json --method local --paper");
    workspace.write("a", "x");
    workspace.write("b", case(2)["revision"].as_str().unwrap());
    let live = &workspace.json("score a b --calibrator c.json")["revisions"][0];
    let offline = &workspace.json("apply c.json traces.jsonl")[2];
    assert_eq!((&live["confidence"], &live["calibrator"]), (&offline["confidence"], &offline["calibrator"]));
    assert!(live["calibrator"]["route"].as_str().unwrap().starts_with("cluster "), "{live}");
    workspace.refuses(&format!("score a b --calibrator c.json --model {SMALL}"), "does not apply");
}

#[test]
fn auto_goes_on_without_the_embedder_and_local_does_not() {
    let mut workspace = Workspace::new(TINY);
    workspace.set("HF_HUB_CACHE", workspace.path("empty").display());
    workspace.set("HF_HUB_OFFLINE", 1);
    workspace.write("rows.jsonl", two_kinds(0..120));
    assert!(
        workspace
            .expect(0, "fit rows.jsonl -o c.json")
            .stdout
            .contains("Local was not tried: model sentence-transformers")
    );
    workspace.refuses("fit rows.jsonl -o c.json --method local", "not in the cache");
}
