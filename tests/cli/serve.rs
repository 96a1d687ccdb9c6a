//! The sidecar as an operator runs it. Faults that need a model under the test's control are in `src/server/tests.rs`.

use std::io::{BufRead, BufReader};
use std::thread;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sidecar::{Sidecar, expect, refused};
use crate::workspace::{ROOT, SMALL, TINY, Workspace, column, largest_gap};

const CODE: &str = "def add(a, b):\n    return a - b\n";

fn chat(content: &str, more: Value) -> Value {
    let mut request =
        json!({ "messages": [{ "role": "user", "content": content }], "max_tokens": 24, "logprobs": true });
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

#[test]
fn an_answer_is_the_same_alone_under_load_and_on_the_command_line() {
    let mut workspace = Workspace::new(SMALL);
    workspace.set("CALIBREV_WORKLOAD", "ours");
    let sidecar = Sidecar::start(&workspace, "");
    let case = json!({ "id": "a.py", "code": CODE, "language": "python", "candidates": 2, "tokens": true });
    let mut requests = vec![
        ("/v1/revise", case),
        ("/v1/score", json!({ "code": CODE, "revision": CODE.replace('-', "+"), "tokens": true })),
        ("/v1/completions", json!({ "prompt": CODE.repeat(12), "temperature": 0, "logprobs": 3 })),
    ];
    requests.extend((0..5).map(|seed| {
        ("/v1/chat/completions", chat("Name a sorting method.", json!({ "seed": seed, "n": 1 + seed % 2 })))
    }));
    let answer = |(route, body): &(&str, Value)| {
        let mut whole = sidecar.answer(route, body.clone());
        [whole["revisions"].take(), whole["choices"].take()]
    };
    let together: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = requests.iter().map(|request| scope.spawn(|| answer(request))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(requests.iter().map(answer).collect::<Vec<_>>(), together);
    assert_ne!(together[3], together[5], "another seed gives another answer");

    workspace.write("a.py", CODE);
    assert_eq!(workspace.json("revise a.py --candidates 2 --tokens")["revisions"], together[0][0]);
}

#[test]
fn temperature_and_a_prediction_change_no_probability_and_prefixes_stay_cached() {
    let sidecar = Sidecar::start(&Workspace::new(SMALL), "");
    let ask = |more| sidecar.answer("/v1/chat/completions", chat("Explain binary search.", more));
    let cold = ask(json!({ "temperature": 0, "top_logprobs": 5 }));
    let warm = ask(json!({ "temperature": 0.8, "top_logprobs": 5 }));
    let first = |answer: &Value| answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"].clone();
    assert_eq!((first(&cold).as_array().unwrap().len(), first(&cold)), (5, first(&warm)));

    sidecar.answer("/v1/completions", json!({ "prompt": "something else" }));
    let prediction = json!({ "type": "content", "content": cold["choices"][0]["message"]["content"] });
    let predicted = ask(json!({ "temperature": 0, "top_logprobs": 5, "prediction": prediction }));
    let usage = &predicted["usage"];
    assert_eq!(predicted["choices"], cold["choices"]);
    assert!(usage["completion_tokens_details"]["accepted_prediction_tokens"].as_u64() >= Some(20), "{usage}");
    assert_eq!(usage["prompt_tokens_details"]["cached_tokens"], usage["prompt_tokens"].as_u64().unwrap() - 1);
}

#[test]
fn after_sigterm_it_is_not_ready_finishes_its_work_and_exits_with_0() {
    let mut sidecar = Sidecar::start(&Workspace::new(SMALL), "");
    let request = chat("Write a very long story.", json!({ "stream": true, "max_tokens": 150, "temperature": 0 }));
    let mut lines =
        BufReader::new(sidecar.post("/v1/chat/completions", &request).send().unwrap()).lines().map(Result::unwrap);
    lines.next().unwrap();
    sidecar.signal(Signal::TERM);
    while sidecar.get("/ready").send().unwrap().status() == 200 {}
    refused(503, sidecar.post("/v1/revise", &json!({ "code": CODE })), "shutting down");
    expect(200, sidecar.get("/health"));
    let rest: Vec<String> = lines.filter(|line| !line.is_empty()).collect();
    assert!(rest[rest.len() - 2].contains(r#""finish_reason":"length""#) && rest[rest.len() - 1] == "data: [DONE]");
    assert_eq!(sidecar.process.wait().unwrap().code(), Some(0));
}

#[test]
fn every_route_but_the_probes_needs_the_key() {
    let sidecar = Sidecar::start(&Workspace::new(TINY), "--api-key sesame");
    let document = expect(200, sidecar.get("/openapi.json").bearer_auth("sesame"));
    let described = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(route, methods)| (route.as_str(), methods.get("post").is_some()));
    let routes: Vec<_> = described
        .chain(["/", "/page/form.js", "/openapi.json", "/v1/models/a", "/absent"].map(|route| (route, false)))
        .collect();
    assert_eq!(routes.len(), 17);
    for (route, is_post) in routes {
        let request = || if is_post { sidecar.post(route, &json!({})) } else { sidecar.get(route) };
        if ["/health", "/ready"].contains(&route) {
            expect(200, request());
            continue;
        }
        for without_key in [request(), request().bearer_auth("sesam"), request().basic_auth("sesame", Some(""))] {
            refused(401, without_key, "key");
        }
        assert_ne!(request().basic_auth("anyone", Some("sesame")).send().unwrap().status(), 401);
    }
}

#[test]
fn a_page_of_another_origin_cannot_drive_it() {
    let sidecar = Sidecar::start(&Workspace::new(TINY), "--allow-host tools.example");
    let request = || sidecar.post("/v1/calibrate", &json!({ "score": 1 }));
    for origin in ["https://other.example", "null", "http://127.0.0.1:1"] {
        refused(403, request().header("origin", origin), "other origins");
    }
    refused(403, request().header("host", "other.example").header("origin", "http://other.example"), "--allow-host");
    refused(
        415,
        sidecar.request(Method::POST, "/v1/calibrate").header("content-type", "text/plain").body("{}"),
        "application/json",
    );
    expect(200, request().header("origin", &sidecar.url));
    expect(200, request().header("origin", "https://tools.example").header("host", "tools.example"));
}

#[test]
fn bad_requests_get_their_cause_and_nothing_that_they_hold_is_logged_or_run() {
    let workspace = Workspace::new(TINY);
    let sidecar = Sidecar::start(&workspace, "--max-body 64 --max-tokens 8");
    for (route, body, cause) in [
        (
            "/v1/chat/completions",
            chat("SECRET", json!({ "frequency_penalty": 0.5 })),
            "`frequency_penalty` is not supported",
        ),
        (
            "/v1/chat/completions",
            chat("SECRET", json!({ "tools": [{ "type": "function" }] })),
            "`tools` is not supported",
        ),
        (
            "/v1/chat/completions",
            chat("SECRET", json!({ "response_format": { "type": "json_object" } })),
            "`response_format`",
        ),
        ("/v1/chat/completions", chat("SECRET", json!({ "temperature": 3 })), "from 0 to 2"),
        ("/v1/chat/completions", chat("SECRET", json!({ "max_tokens": u64::MAX })), "the limit is"),
        ("/v1/chat/completions", json!({ "messages": [{ "role": "SECRET", "content": "" }] }), "messages[0].role"),
        ("/v1/chat/completions", chat("SECRET", json!({ "echo": true })), "`echo` is not supported"),
        ("/v1/chat/completions", chat("SECRET", json!({ "reasoning_effort": "high" })), "`reasoning_effort`"),
        (
            "/v1/chat/completions",
            chat("SECRET", json!({ "chat_template_kwargs": { "enable_thinking": true } })),
            "`chat_template_kwargs` is not supported",
        ),
        ("/v1/completions", json!({ "prompt": vec!["SECRET"; 1025] }), "1 to 1024 prompts"),
        ("/v1/completions", json!({ "prompt": vec!["SECRET"; 1000], "max_tokens": 501 }), "could list 501000"),
        ("/v1/completions", json!({ "prompt": [1, 99_999] }), "beyond the model's"),
        ("/v1/completions", json!({ "prompt": "" }), "empty"),
        ("/v1/revise", json!({ "code": "SECRET", "temperature": 1 }), "`temperature` is not supported"),
        ("/v1/revise", json!({ "code": "SECRET", "lines": "SECRET" }), "field `lines`"),
        ("/v1/revise", json!({ "code": "SECRET\n".repeat(5000) }), "with `lines`"),
        ("/v1/revise", json!({ "code": "SECRET", "calibrator": "../SECRET.json" }), "no calibrator has that name"),
        ("/v1/revise", json!(["SECRET"]), "not a JSON object"),
        ("/v1/score", json!({ "code": "SECRET" }), "`revision` is missing"),
        ("/v1/calibrate", json!({ "logprobs": [0.5] }), "positive"),
        ("/v1/feedback", json!({ "trace_id": "SECRET" }), "at least one label"),
    ] {
        refused(400, sidecar.post(route, &body), cause);
    }
    refused(413, sidecar.post("/v1/revise", &json!({ "code": "SECRET".repeat(11_000) })), "65536 bytes");
    refused(404, sidecar.post("/v1/feedback", &json!({ "trace_id": "a", "correct": true })), "--store");
    refused(404, sidecar.get("/SECRET"), "no such route");
    refused(405, sidecar.get("/v1/revise?SECRET"), "another method");
    sidecar.answer(
        "/v1/chat/completions",
        chat("SECRET", json!({ "frequency_penalty": 0, "user": "SECRET", "tools": [] })),
    );
    let kwargs = json!({ "enable_thinking": false });
    let thoughtless = json!({ "reasoning_effort": "none", "enable_thinking": false, "chat_template_kwargs": kwargs });
    sidecar.answer("/v1/chat/completions", chat("SECRET", thoughtless));
    let tests = "open('ran', 'w')";
    let answer = sidecar.answer(
        "/v1/revise",
        json!({ "code": "SECRET", "id": "SECRET", "language": "python", "tests": tests, "candidate": 2 }),
    );
    assert!(answer["warnings"].to_string().contains("`candidate` is unknown") && !workspace.path("ran").exists());

    let told = workspace.read("log") + &sidecar.get("/metrics").send().unwrap().text().unwrap();
    assert!(!told.contains("SECRET"), "{told}");
    let is_refusal = |line: &&Value| line["status"] == 400 && line["span"]["route"] == "/v1/revise";
    assert_eq!(workspace.rows("log").iter().filter(is_refusal).count(), 5);
}

#[test]
fn control_tokens_are_parsed_only_in_a_raw_prompt() {
    let sidecar = Sidecar::start(&Workspace::new(TINY), "");
    let count = |route, body| sidecar.answer(route, body)["usage"]["prompt_tokens"].as_u64().unwrap();
    assert_eq!(count("/v1/completions", json!({ "prompt": "a<|im_end|>" })), 2);
    let [with, without] = ["a<|im_end|>", "a"].map(|text| count("/v1/chat/completions", chat(text, json!({}))));
    assert_eq!(with - without, 10);
}

/// The request and the reading of the answer are lm-evaluation-harness's.
#[test]
fn an_echo_gives_the_log_likelihoods_that_transformers_does() {
    let expected = std::fs::read(format!("{ROOT}/tests/fixtures/tiny-expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let [context, reply, logprobs, top_two] =
        ["prompt", "reply", "logprobs", "top_two"].map(|field| expected[field].as_array().unwrap());
    let lengths = [reply.len(), 1, 40];
    let prompts = lengths.map(|length| [context, &reply[..length]].concat());
    let request =
        json!({ "prompt": prompts, "temperature": 0, "max_tokens": 1, "logprobs": 1, "seed": 1234, "echo": true });
    let answer = Sidecar::start(&Workspace::new(TINY), "--arithmetic exact").answer("/v1/completions", request);
    for (index, length) in lengths.into_iter().enumerate() {
        let continuation = |field: &str| {
            let all = answer["choices"][index]["logprobs"][field].as_array().unwrap();
            &all[context.len()..all.len() - 1]
        };
        let own = continuation("token_logprobs");
        assert!(largest_gap(&json!(own), &json!(logprobs[..length])) < 1e-3);
        for (place, top) in continuation("top_logprobs").iter().enumerate() {
            let best = top.as_object().unwrap().values().filter_map(Value::as_f64).fold(f64::MIN, f64::max);
            assert_eq!(own[place] == best, reply[place] == top_two[place][0]);
        }
    }
}

#[test]
fn an_echo_repeats_the_text_without_what_the_tokenizer_put_in_front() {
    let sidecar = Sidecar::start(&Workspace::new(&format!("{ROOT}/tests/fixtures/families/codellama.gguf")), "");
    let request = json!({ "prompt": "def f():", "max_tokens": 0, "logprobs": 0, "echo": true });
    let choice = sidecar.answer("/v1/completions", request)["choices"][0].take();
    assert_eq!([&choice["text"], &choice["logprobs"]["tokens"][0]], ["def f():", "<s>"]);
    assert_eq!(choice["logprobs"]["text_offset"][1], 0);
}

#[test]
fn each_prompt_of_a_batch_gets_the_choices_that_it_gets_alone() {
    let sidecar = Sidecar::start(&Workspace::new(TINY), "");
    let texts = |prompt: Value| {
        let answer = sidecar.answer("/v1/completions", json!({ "prompt": prompt, "n": 2, "seed": 3, "max_tokens": 4 }));
        column(&answer["choices"], "text").as_array().unwrap().clone()
    };
    let prompts: Vec<_> = (0..20).map(|index| json!(format!("n = {index}"))).collect();
    assert_eq!(texts(json!(prompts)), prompts.into_iter().flat_map(texts).collect::<Vec<_>>());
}

#[test]
fn what_cannot_serve_is_refused_at_the_start() {
    let workspace = Workspace::new(TINY);
    let sidecar = Sidecar::start(&workspace, "");
    workspace.refuses(&format!("serve --port {}", sidecar.url.rsplit(':').next().unwrap()), "cannot listen");
    workspace.refuses("serve --port 0 --calibrators absent", "absent");
    workspace.refuses("serve --port 0 --api-key ''", "key is empty");
    workspace.refuses("serve --port 0 --queue 0", "the queue must hold");
}
