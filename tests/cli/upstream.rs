//! `--upstream`. A real llama-server has its turn in `tests/clients`.

use serde_json::json;

use crate::sidecar::{Sidecar, refused};
use crate::stand_in::{STALL, StandIn, reply};
use crate::workspace::{Workspace, column};

const CODE: &str = "a = 1\r\nb = 2\r\nc = 3\r\n";

fn workspace(server: &StandIn) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", &server.url);
    workspace.write("a.py", CODE);
    workspace
}

#[test]
fn only_the_code_is_scored_and_further_candidates_are_sampled() {
    let server = StandIn::start(
        ["a = 1\nb = 2\nc = 3\n", "a = 1\nb = 5\nc = 3\n", "a = 1\nb = 5\nc = 3\n", "a = 6\n"].map(reply).into(),
    );
    let revisions =
        workspace(&server).json("revise a.py --candidates 2 --tokens --upstream-key sesame")["revisions"].take();
    assert_eq!(column(&revisions, "text"), json!([CODE.replace('2', "5"), "a = 6\r\n"]));
    assert_eq!(column(&revisions[1]["tokens"], "text"), json!(["a ", "= ", "6\n"]));
    let (token, scores) = (&revisions[0]["tokens"][5], &revisions[0]["scores"]);
    assert_eq!(
        json!([token["id"], token["attention"], token["line"], token["rival"]]),
        json!([null, null, 2, "rival"])
    );
    assert_eq!(json!([scores["min"], scores["attention"]]), json!([(-0.25_f64).exp(), null]));

    let (heads, bodies): (Vec<_>, Vec<_>) = server.requests.try_iter().unzip();
    assert!(heads[0].starts_with("POST /v1/chat/completions") && heads[0].contains("Bearer sesame"));
    assert_eq!(column(&json!(bodies), "temperature"), json!([0.0, 0.8, 0.8, 0.8]));
}

#[test]
fn with_lines_what_the_model_changes_elsewhere_is_dropped() {
    for written in ["a = 0\nb = 5\nc = 0\n", "a = 1\nb = 5\nc = 3\nprint(c)\n", "b = 5\n"] {
        let revision =
            workspace(&StandIn::start(vec![reply(written)])).json("revise a.py --lines 2:2 --tokens")["revisions"][0]
                .take();
        assert_eq!(revision["text"], CODE.replace('2', "5"), "{written}");
        assert_eq!(
            [column(&revision["tokens"], "text"), column(&revision["tokens"], "line")],
            [json!(["b ", "= ", "5\n"]), json!([2, 2, 2])]
        );
    }
}

#[test]
fn a_reply_that_lost_its_indentation_gets_it_back() {
    let code = "class A:\n    def f(self):\n        a = 1\n        return a\n\n    def g(self): ...\n";
    let fixed = code.replace('1', "5");
    for (lines, written, expected) in [
        ("2:4", "def f(self):\n    a = 5\n    return a\n", &*fixed),
        ("3:3", "def f(self):\n    a = 5\n    return a\n\ndef g(self): ...\n", &fixed),
        ("3:3", "a = 5\n", &fixed),
        ("3:3", &fixed, &fixed),
        ("6:6", &code.replace("    def g", "def g"), &code.replace("    def g", "def g")),
    ] {
        let workspace = workspace(&StandIn::start(vec![reply(written)]));
        for indentation in ["    ", "\t"] {
            workspace.write("a.py", code.replace("    ", indentation));
            let revised = workspace.json(&format!("revise a.py --lines {lines}"))["revisions"][0]["text"].take();
            assert_eq!(revised, expected.replace("    ", indentation), "{written}");
        }
    }
}

#[test]
fn faults_that_may_pass_are_retried_and_the_others_name_their_cause() {
    let error = |status, message: &str| (status, json!({ "error": { "message": message } }));
    let recovering = StandIn::start(vec![error(503, "loading"), error(429, "busy"), reply("a = 6\n")]);
    assert_eq!(workspace(&recovering).json("revise a.py")["revisions"][0]["text"], "a = 6\r\n");

    let mut with_other_text = reply("a = 6\n");
    with_other_text.1["choices"][0]["message"] = json!({ "content": "a = 6 + 1" });
    for (answer, flags, cause, tries) in [
        (error(500, "out of memory"), "", "out of memory (tries: 3)", 3),
        (error(401, "who?"), "", "--upstream-key", 1),
        (error(400, "too long"), "", "too long", 1),
        (
            (200, json!({ "choices": [{ "message": { "content": "a" } }] })),
            "",
            "ask the engine for log-probabilities",
            1,
        ),
        (with_other_text, "", "do not add up", 1),
        ((STALL, json!(null)), "--upstream-timeout 0.3 --upstream-retries 1", "no answer within 0.3 s", 2),
    ] {
        let server = StandIn::start(vec![answer]);
        workspace(&server).refuses(&format!("revise a.py {flags}"), cause);
        assert_eq!(server.requests.try_iter().count(), tries, "{cause}");
    }
    workspace(&recovering).refuses("revise a.py --upstream localhost:1", "needs a URL");
    workspace(&recovering).refuses("score a.py a.py", "needs the local engine");
}

#[test]
fn its_traces_fit_a_calibrator_that_serves_for_that_upstream_model_alone() {
    let server =
        StandIn::start((1..=7).map(|lines| reply(&"n = 1\n".repeat(lines))).chain([(500, json!({}))]).collect());
    let workspace = workspace(&server);
    let case = |lines: usize| format!("{}\n", json!({ "code": "n = 0\n", "reference": "n = 1\n".repeat(lines | 1) }));
    workspace.write("cases.jsonl", (1..=6).map(case).collect::<String>());
    workspace.expect(0, "run cases.jsonl -o traces.jsonl");
    workspace.expect(0, "fit traces.jsonl -o c.json --method combined --score likelihood");
    workspace.refuses("revise a.py --calibrator c.json --model another", "the model is `another`, not `their-model`");

    let sidecar = Sidecar::start(&workspace, "--calibrator c.json");
    assert!(sidecar.answer("/v1/revise", json!({ "code": CODE }))["revisions"][0]["confidence"].is_f64());
    refused(502, sidecar.post("/v1/revise", &json!({ "code": CODE })), "500");
    refused(400, sidecar.post("/v1/completions", &json!({ "prompt": "a" })), "needs the local engine");
}

#[test]
fn a_later_fault_keeps_the_candidates_found_except_in_a_job() {
    let failing = || workspace(&StandIn::start(vec![reply("a = 6\n"), (500, json!({}))]));
    let result = failing().json("revise a.py --candidates 3");
    assert!(result["revisions"][0]["text"] == "a = 6\r\n" && result["warnings"].to_string().contains("only 1 of 3"));
    let job = failing();
    job.write("cases.jsonl", r#"{"code": "a = 1"}"#);
    job.refuses("run cases.jsonl -o out.jsonl --candidates 3", "500");
}

#[test]
fn code_for_this_machine_passes_no_proxy_and_a_caller_who_leaves_frees_the_queue() {
    let (server, proxy) =
        (StandIn::start(vec![(STALL, json!(null)), reply("a = 6\n")]), StandIn::start(vec![(500, json!({}))]));
    let mut workspace = workspace(&server);
    for (name, value) in [("HTTP_PROXY", &*proxy.url), ("http_proxy", &proxy.url), ("NO_PROXY", ""), ("no_proxy", "")] {
        workspace.set(name, value);
    }
    let sidecar = Sidecar::start(&workspace, "--queue 1 --upstream-timeout 9999");
    let request = || sidecar.post("/v1/revise", &json!({ "code": CODE }));
    assert!(request().timeout(std::time::Duration::from_secs(2)).send().is_err());
    let is_served = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        request().send().unwrap().status() == 200
    };
    assert!((0..600).any(is_served) && proxy.requests.try_recv().is_err());
}

#[test]
fn a_reply_is_truncated_only_if_the_limit_cuts_its_code() {
    for (kept_tokens, status) in [(7, "changed"), (4, "truncated")] {
        let mut cut = reply("a = 6\n");
        cut.1["choices"][0]["finish_reason"] = "length".into();
        cut.1["choices"][0]["logprobs"]["content"].as_array_mut().unwrap().truncate(kept_tokens);
        assert_eq!(workspace(&StandIn::start(vec![cut])).json("revise a.py")["revisions"][0]["status"], status);
    }
}
