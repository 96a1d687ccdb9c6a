//! `--upstream`. A real llama-server has its turn in `tests/clients`.

use serde_json::{Value, json};

use crate::sidecar::{Sidecar, refused};
use crate::stand_in::{STALL, StandIn, chat, reply};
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
        workspace(&server).json("revise a.py --candidates 2 --tokens --upstream-key sesame --no-record")["revisions"]
            .take();
    assert_eq!(column(&revisions, "text"), json!([CODE.replace('2', "5"), CODE.replace('1', "6")]));
    assert_eq!(column(&revisions[1]["tokens"], "text"), json!(["a ", "= ", "6\n"]));
    let token = &revisions[0]["tokens"][5];
    let scores = &revisions[0]["scores"];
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
    assert_eq!(workspace(&recovering).json("revise a.py")["revisions"][0]["text"], CODE.replace('1', "6"));

    let without_logprobs = (200, json!({ "choices": [{ "message": { "content": "a" } }] }));
    for (answer, flags, status, cause, tries) in [
        (error(500, "out of memory"), "", 3, "out of memory", 3),
        (error(401, "who?"), "", 2, "--upstream-key", 1),
        // The second try is without the fields that only some servers know.
        (error(400, "too long"), "", 2, "too long", 2),
        (without_logprobs, "", 2, "ask the engine for log-probabilities", 1),
        ((200, json!({ "candidates": [] })), "", 2, "a shape that is not supported", 1),
        ((STALL, json!(null)), "--upstream-timeout 0.3 --upstream-retries 1", 3, "no answer within 0.3 s", 2),
    ] {
        let server = StandIn::start(vec![answer]);
        let printed = workspace(&server).expect(status, &format!("revise a.py {flags}"));
        assert!(printed.stderr.contains(cause), "{}", printed.stderr);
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
    assert!(
        result["revisions"][0]["text"] == CODE.replace('1', "6")
            && result["warnings"].to_string().contains("only 1 of 3")
    );
    let job = failing();
    job.write("cases.jsonl", r#"{"code": "a = 1"}"#);
    assert!(job.expect(3, "run cases.jsonl -o out.jsonl --candidates 3").stderr.contains("500"));
}

#[test]
fn code_for_this_machine_passes_no_proxy_and_a_caller_who_leaves_frees_the_queue() {
    let server = StandIn::start(vec![(STALL, json!(null)), reply("a = 6\n")]);
    let proxy = StandIn::start(vec![(500, json!({}))]);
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
fn a_reply_is_truncated_unless_the_limit_only_cuts_its_talk() {
    for (text, status) in
        [(json!("```\na = 6\n```\nThis"), "changed"), (json!("```\na = 6"), "truncated"), (json!(null), "truncated")]
    {
        let mut cut = chat(text.as_str().unwrap_or("A thought"), -0.1);
        cut.1["choices"][0]["finish_reason"] = "length".into();
        cut.1["choices"][0]["message"]["content"] = text;
        assert_eq!(workspace(&StandIn::start(vec![cut])).json("revise a.py")["revisions"][0]["status"], status);
    }
}

#[test]
fn tokens_that_do_not_spell_the_reply_cost_its_scores_and_none_of_its_text() {
    let mut answer = reply("a = 'x'\n");
    answer.1["choices"][0]["message"]["content"] = "```python\na = 'é'\n```".into();
    let workspace = workspace(&StandIn::start(vec![answer]));
    workspace.write("rows.csv", crate::workspace::OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    let result = workspace.json("revise a.py --calibrator c.json");
    let revision = &result["revisions"][0];
    assert_eq!(
        json!([revision["text"], revision["scores"], revision["confidence"]]),
        json!([CODE.replace('1', "'é'"), {}, null])
    );
    assert!(result["warnings"].to_string().contains("do not add up"));
}

#[test]
fn fields_that_a_server_refuses_are_dropped_or_renamed_once() {
    let refusal = |message: &str| (400, json!({ "error": { "message": message } }));
    let server = StandIn::start(vec![
        refusal("Unrecognized request arguments supplied: min_p, top_k"),
        refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        reply("a = 6\n"),
        reply("a = 7\n"),
    ]);
    workspace(&server).json("revise a.py --candidates 2 --max-tokens 50");
    let bodies: Value = server.requests.try_iter().map(|(_, body)| body).collect();
    assert_eq!(column(&bodies, "top_k"), json!([-1, null, null, null]));
    assert_eq!(column(&bodies, "max_completion_tokens"), json!([null, null, 50, 50]));
    let last = &bodies[3];
    assert_eq!(
        json!([last["max_tokens"], last["repetition_penalty"], last["chat_template_kwargs"]]),
        json!([null, 1.0, { "enable_thinking": false }])
    );
}

#[test]
fn a_sample_never_looks_surer_for_its_temperature() {
    let tempered = |code: &str| {
        let mut answer = reply(code);
        for token in answer.1["choices"][0]["logprobs"]["content"].as_array_mut().unwrap() {
            token["logprob"] = (-0.01).into();
            token["top_logprobs"] = json!([{ "token": token["token"], "logprob": -0.01 }, { "token": "rival", "logprob": -0.01 - 2.0 / 0.8 }]);
        }
        answer
    };
    let server = StandIn::start(vec![reply("a = 6\n"), tempered("a = 7\n"), reply("a = 8\n"), reply("a = 9\n")]);
    let revisions = workspace(&server).json("revise a.py --candidates 3")["revisions"].take();
    assert_eq!(column(&column(&revisions, "scores"), "min"), json!(vec![(-0.5_f64).exp(); 3]));
    let bodies: Value = server.requests.try_iter().map(|(_, body)| body).collect();
    assert_eq!(column(&bodies, "temperature"), json!([0.0, 0.8, 1.0, 1.0]));
}

#[test]
fn a_prompt_that_the_server_cut_is_refused() {
    let counting = |tokens: usize| {
        let mut answer = reply("v1 = 0\n");
        answer.1["usage"]["prompt_tokens"] = tokens.into();
        answer
    };
    // The prompt has at least 900 tokens. A count of 1,024 is a cut only if a longer prompt gets it too.
    for (counts, status) in [([512, 512], 2), ([1024, 1024], 2), ([1024, 1033], 0), ([1100, 1100], 0)] {
        let workspace = workspace(&StandIn::start(counts.map(counting).into()));
        workspace.write("a.py", (0..220).map(|line| format!("v{line} = {line}\n")).collect::<String>());
        assert_eq!(workspace.expect(status, "revise a.py").stderr.contains("longer context"), status == 2);
    }
}

#[test]
fn without_text_no_error_quotes_the_code() {
    for (status, exit) in [(400, 1), (404, 2), (500, 3)] {
        let workspace =
            workspace(&StandIn::start(vec![(status, json!({ "error": { "message": "bad: private_rule" } }))]));
        workspace.write("cases.jsonl", r#"{"code": "private_rule = 1"}"#);
        assert!(workspace.expect(exit, "run cases.jsonl -o with.jsonl").stderr.contains("private_rule"));
        let printed = workspace.expect(exit, "run cases.jsonl -o without.jsonl --no-text --json");
        let everything = printed.stdout + &printed.stderr + &workspace.read("without.jsonl");
        assert!(
            everything.contains(&format!("answered {status}")) && !everything.contains("private_rule"),
            "{everything}"
        );
    }
}

#[test]
fn one_reply_that_is_cut_off_does_not_end_the_search() {
    let mut cut = chat("```python\na = ", -0.1);
    cut.1["choices"][0]["finish_reason"] = "length".into();
    let server = StandIn::start(vec![reply("a = 7\n"), cut, reply("a = 8\n")]);
    let outcome = workspace(&server).json("revise a.py --candidates 2");
    assert_eq!(outcome["revisions"].as_array().unwrap().len(), 2);
}
