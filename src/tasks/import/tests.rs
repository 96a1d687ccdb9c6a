use serde_json::json;

use super::*;
use crate::testing::assert_refused;

/// The reply of every source: prose, a fenced `x = "😊"` with its character split, more prose, and an end token.
const PIECES: [(&[u8], f64); 11] = [
    (b"Sure:\n", -3.0),
    (b"```", -2.5),
    (b"python\n", -2.0),
    (b"x", -0.5),
    (b" = \"", 0.0),
    (b"\xf0\x9f", -1.5),
    (b"\x98\x8a", -0.25),
    (b"\"\n", -0.125),
    (b"```", -4.0),
    (b"\nDone.", -5.0),
    (b"", -6.0),
];
const TEXT: &str = "Sure:\n```python\nx = \"😊\"\n```\nDone.";
const CODE_LOGPROBS: [f64; 5] = [-0.5, 0.0, -1.5, -0.25, -0.125];

fn listed() -> Vec<Value> {
    PIECES
        .iter()
        .map(|(bytes, logprob)| json!({ "token": String::from_utf8_lossy(bytes), "bytes": bytes, "logprob": logprob }))
        .collect()
}

fn chat(id: &str) -> Value {
    json!({ "id": id, "model": "m", "choices": [{ "index": 0, "finish_reason": "stop", "message": { "content": TEXT }, "logprobs": { "content": listed() } }] })
}

fn completion(tokens: Value, logprobs: Value) -> Value {
    json!({ "choices": [{ "finish_reason": "stop", "logprobs": { "tokens": tokens, "token_logprobs": logprobs } }] })
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

fn import(content: &str, labels: Option<&str>) -> Result<(Vec<Trace>, String)> {
    let folder = tempfile::tempdir().unwrap();
    let [input, labels_file, output] = ["replies.json", "labels", "traces"].map(|name| folder.path().join(name));
    std::fs::write(&input, content).unwrap();
    std::fs::write(&labels_file, labels.unwrap_or_default()).unwrap();
    let imported = Traces::import(
        &[input],
        &output,
        &ImportOptions { labels: labels.map(|_| labels_file), ..ImportOptions::default() },
    )?;
    Ok((Traces::read([output])?.rows.into_iter().map(|row| row.trace).collect(), imported.warnings.join("\n")))
}

fn only_logprobs(content: &str) -> Vec<f64> {
    let (mut traces, _) = import(content, None).unwrap();
    assert_eq!(traces.len(), 1);
    traces.remove(0).logprobs.unwrap()
}

#[test]
fn every_source_gives_the_same_trace() {
    let chunk = |token: &Value| json!({ "model": "m", "done": false, "logprobs": [token] });
    let stream: Vec<Value> = listed().iter().map(chunk).chain([json!({ "model": "m", "done": true })]).collect();
    for content in [
        chat("a").to_string(),
        format!("\u{feff}{:#}", chat("a")).replace('\n', "\r\n"),
        json!([chat("a")]).to_string(),
        json!({ "custom_id": "a", "response": { "status_code": 200, "body": chat("b") }, "error": null }).to_string(),
        json!({ "content": TEXT, "completion_probabilities": listed() }).to_string(),
        json!({ "model": "m", "done": true, "done_reason": "stop", "logprobs": listed() }).to_string(),
        lines(&stream),
    ] {
        let (traces, warnings) = import(&content, None).unwrap();
        assert_eq!((traces.len(), traces[0].text.as_deref()), (1, Some("x = \"😊\"\n")), "{content}");
        assert_eq!(traces[0].logprobs.as_deref(), Some(&CODE_LOGPROBS[..]));
        assert!(warnings.contains("attention scores are unavailable"));
    }
}

#[test]
fn a_completion_loses_its_echoed_prompt_and_a_fence_that_the_prompt_opened() {
    assert_eq!(
        only_logprobs(&completion(json!(["a", "\n", "```", "\nBye"]), json!([-1, -2, -3, -4])).to_string()),
        [-1.0, -2.0]
    );
    let mut echoed = completion(json!(["Fix", " it", "a", "b"]), json!([null, -7, -1, -2]));
    assert!(import(&echoed.to_string(), None).unwrap().1.contains("echo a prompt of unknown length"));
    echoed["usage"] = json!({ "prompt_tokens": 2 });
    assert_eq!(only_logprobs(&echoed.to_string()), [-1.0, -2.0]);
}

#[test]
fn sentinels_are_floored_and_dropped_probabilities_are_noticed() {
    assert_eq!(
        only_logprobs(&completion(json!(["a", "b", "c"]), json!([-9999.0, -3.4e38, 1e-7])).to_string()),
        [-30.0, -30.0, 0.0]
    );
    let speculated = completion(json!(["a", "b", "c"]), json!([-0.3, 0, 0]));
    assert!(import(&speculated.to_string(), None).unwrap().1.contains("dropped probabilities while speculating"));
}

#[test]
fn a_batch_is_joined_to_its_labels_by_id_and_keeps_its_failures() {
    let mut several = chat("x");
    let mut cut = chat("y");
    several["choices"] = json!([several["choices"][0], several["choices"][0]]);
    cut["choices"][0]["finish_reason"] = "length".into();
    let answered = |id: &str, status: u16, body: Value| json!({ "id": "batch_req", "custom_id": id, "response": { "status_code": status, "body": body } });
    let batch = lines(&[
        answered("b", 200, several),
        json!({ "custom_id": "c", "response": null, "error": { "message": "expired" } }),
        answered("d", 429, json!({})),
        answered("e", 200, cut),
        answered("a", 200, chat("z")),
    ]);
    let (traces, warnings) =
        import(&batch, Some("Labels\nCustom ID;Correct;Group\na;yes;g\nb#1;no;\nb#0;yes;\nzz;no;\n")).unwrap();
    let summary: Vec<Value> =
        traces.iter().map(|trace| json!([trace.id, trace.group, trace.correct, trace.status, trace.error])).collect();
    let expected = json!([
        ["b#0", "b", true, "changed", null],
        ["b#1", "b", false, "changed", null],
        ["c", "c", null, null, "the request failed:\nexpired"],
        ["d", "d", null, null, "the request failed with HTTP status 429"],
        ["e", "e", null, "truncated", null],
        ["a", "g", true, "changed", null],
    ]);
    assert_eq!(json!(summary), expected);
    assert!(warnings.contains("1 labels match no row"));
    assert_refused(import(&batch, Some("id,correct\nb#0,1\nb#1,1\n")), "no label for the id `a`");
    assert_refused(import(&batch, Some("id,correct\na,1\na,0\n")), "labels, line 3: field `id`: `a` is labelled twice");
}

#[test]
fn own_rows_pass_through() {
    for content in ["score,correct,text\n0.5,1,a\n", r#"{"score": 0.5, "correct": true, "text": "a", "error": "mine"}"#]
    {
        let trace = import(content, None).unwrap().0.remove(0);
        assert_eq!(json!([trace.format, trace.score, trace.correct, trace.text]), json!([1, 0.5, true, "a"]));
    }
}

#[test]
fn what_cannot_be_imported_is_named() {
    let after_good = |bad: Value| lines(&[chat("a"), bad]);
    for (content, cause) in [
        (
            after_good(json!({ "choices": [{ "logprobs": null }] })),
            "line 2: field `choices[0].logprobs.content` is missing",
        ),
        (after_good(json!({ "choices": [{ "delta": {} }] })), "line 2: this is a chunk of a stream"),
        (after_good(completion(json!(["a", "b"]), json!([-1, 0.5]))), "token_logprobs[1]`: 0.5 is no log-probability"),
        (after_good(completion(json!(["a"]), json!([-1, -1]))), "differ in length"),
        (after_good(json!({ "completion_probabilities": [{ "token": "a", "prob": 1 }] })), "after sampling"),
        (after_good(json!({ "score": 1 })), "line 2: this is not an engine's reply"),
        (format!("{}\n{{\"choices\": [", chat("a")), "line 2: EOF"),
        (chat("a").to_string().replace("-0.25", "-Infinity"), "line 1: field `logprob`: -Infinity"),
        ("data: {}\n".into(), "stream of events"),
    ] {
        assert_refused(import(&content, None), cause);
    }
}

#[test]
fn code_is_found_in_odd_layouts_and_a_guess_is_called_one() {
    for (pieces, is_guess) in [
        (&["<think>\n```py\n", "old\n", "```\n</think>\n```py\n", "new\n", "```"][..], false),
        (&["```py\n", "old\n", "```\n</think>\n```py\n", "new\n", "```"], false),
        (&["1. Use:\n", "  ", " ```py\n", "new\n", "   ```\n"], false),
        (&["Sure", ": ", "```py\n", "new\n", "```\nBye"], false),
        (&["Fix:", "\n", "```py\n", "new\n", "```\nRun:\n```\nit\n```"], true),
        (&["```sh\n", "pip install a\npip install b\n", "```\n```py\n", "new\n", "```"], true),
    ] {
        let (traces, warnings) =
            import(&completion(json!(pieces), json!([-9, -9, -9, -1, -9])).to_string(), None).unwrap();
        let read = json!([traces[0].text, traces[0].logprobs, warnings.contains("several fenced blocks")]);
        assert_eq!(read, json!(["new\n", [-1.0], is_guess]), "{pieces:?}");
    }
}

#[test]
fn the_text_is_whole_where_the_tokens_are_not() {
    let mut reply = chat("a");
    reply["choices"][0]["message"]["content"] = TEXT.replace('x', "y").into();
    let (traces, warnings) = import(&reply.to_string(), None).unwrap();
    assert_eq!((traces[0].text.as_deref(), &traces[0].logprobs), (Some("y = \"😊\"\n"), &None));
    assert!(warnings.contains("do not add up"), "{warnings}");

    let part = |text: &str, done: bool| json!({ "message": { "content": text }, "done": done, "logprobs": [{ "token": "", "logprob": -1 }] });
    let (traces, _) = import(&lines(&[part("s = ", false), part("'é'", false), part("", true)]), None).unwrap();
    assert_eq!(traces[0].text.as_deref(), Some("s = 'é'"));
}

#[test]
fn a_failed_request_or_a_cut_thought_fails_alone() {
    let failed = json!({ "object": "error", "message": "too long", "code": 400 });
    let thinking = json!({ "choices": [{ "finish_reason": "length", "message": { "content": null, "reasoning_content": "Hm" } }] });
    let (traces, _) = import(&lines(&[failed, thinking, chat("a")]), None).unwrap();
    let errors: Vec<_> = traces.iter().map(|trace| trace.error.as_deref()).collect();
    assert_eq!(errors, [Some("the request failed:\ntoo long"), Some("the reply is a thought without an answer"), None]);
}

#[test]
fn a_reply_of_an_unknown_shape_is_called_that() {
    for reply in [
        json!({ "candidates": [{ "content": { "parts": [{ "text": "x" }] }, "logprobsResult": {} }] }),
        json!({ "type": "message", "content": [{ "type": "text", "text": "x" }] }),
        json!({ "text": "x", "meta_info": { "output_token_logprobs": [[-1, 5, null]] } }),
        json!([{ "generated_text": "x" }]),
        json!({ "custom_id": "a", "response": { "body": { "candidates": [] } } }),
    ] {
        assert_refused(import(&format!("{reply:#}"), None), "a shape that is not supported");
    }
}

#[test]
fn a_refusal_fails_alone_and_a_reply_that_was_cut_off_is_truncated() {
    let refusal = json!({ "choices": [{ "message": { "refusal": "No." }, "logprobs": { "content": null } }] });
    let mut filtered = chat("a");
    filtered["choices"][0]["finish_reason"] = "content_filter".into();
    let (traces, _) =
        import(&lines(&[refusal, filtered, json!({ "done": false, "logprobs": listed() })]), None).unwrap();
    assert_eq!(
        traces.iter().map(|trace| trace.status).collect::<Vec<_>>(),
        [None, Some(Status::Truncated), Some(Status::Truncated)]
    );
}
