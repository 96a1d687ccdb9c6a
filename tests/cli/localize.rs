//! `localize`, with real pytest.

use serde_json::json;

use crate::stand_in::StandIn;
use crate::workspace::{ROOT, SMALL, Workspace, column};

const MEDIAN: &str = "localize median.py --tests test_median.py";

fn with_example(model: &str) -> Workspace {
    let workspace = Workspace::new(model);
    for path in ["examples/median.py", "examples/test_median.py", "tests/fixtures/formats/constraints-1.json"] {
        workspace.write(path.rsplit('/').next().unwrap(), std::fs::read(format!("{ROOT}/{path}")).unwrap());
    }
    workspace
}

#[test]
fn saved_constraints_and_coverage_need_no_model() {
    let workspace = with_example("./no-such-model");
    let shown =
        workspace.expect(0, &format!("{MEDIAN} --constraints constraints-1.json --no-verify --sarif out.sarif"));
    for part in
        ["median.py:6", "false in 1 failing and 0 passing tests, such as test_even_length", "__cbfl_result = 3.5"]
    {
        assert!(shown.stdout.contains(part), "{}", shown.stdout);
    }
    assert!(workspace.read("out.sarif").contains(r#""uri": "median.py""#));
    let found = workspace.json(&format!("{MEDIAN} --ranking coverage --function median"));
    assert_eq!(
        [column(&found["lines"], "line"), column(&found["lines"], "rank")],
        [json!([6, 2, 3, 4]), json!([1, 4, 4, 4])]
    );

    workspace.write("empty.json", "\u{feff}{\"constraints\": []}\r\n");
    workspace.expect(1, &format!("{MEDIAN} --constraints empty.json --no-verify --ranking violations"));
    workspace.refuses(&format!("{MEDIAN} --constraints median.py"), "not a document of constraints");
    workspace.refuses(&format!("{MEDIAN} --python no-such-python"), "was not found");
    workspace.refuses(&format!("{MEDIAN}::test_odd_length"), "no test fails");
    workspace.refuses("localize median.py --tests missing.py", "missing.py");
}

#[test]
fn every_claim_of_a_real_model_becomes_a_check() {
    let workspace = with_example(SMALL);
    let found = workspace.json(&format!("{MEDIAN} --attempts 1"));
    let statuses = column(&found["constraints"], "status");
    assert!(statuses.as_array().is_some_and(|all| all.len() == 4 && !all.contains(&json!("rejected"))), "{found}");
    assert!(found["lines"][0]["patch"]["status"].is_string() && found["usage"]["cached_tokens"].as_u64() > Some(500));
}

#[test]
fn an_upstream_is_held_to_anchors_that_exist() {
    let workspace = with_example("big");
    let reply = |content: String| (200, json!({ "choices": [{ "message": { "content": content } }] }));
    let server = StandIn::start(vec![reply(workspace.read("constraints-1.json")), reply("It is line 6.".into())]);
    let command = format!("{MEDIAN} --no-verify --ranking violations --upstream {}", server.url);
    assert_eq!(workspace.json(&command)["lines"][0]["line"], 6);
    let (_, request) = server.requests.recv().unwrap();
    let schema = &request["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["properties"]["fault_line"]["enum"], json!([6, 2, 3, 4]));
    workspace.refuses(&command, "did not keep to the schema");
}
