//! The server on a real socket, with a model whose passes a test can hold, count and break.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use serde_json::{Value, json};

use super::*;
use crate::engine::decode::scripted::Scripted;
use crate::engine::decode::{Forward, Observation, Pass, Passed, Summary};
use crate::search::testing::{reviser_with, script};

const FIXED: &str = "n = 2\n";

/// Announces each batch, and then waits for a word: true to go on, false to die. Without a sender it runs freely.
struct Gated {
    model: Scripted,
    arrived: mpsc::Sender<()>,
    orders: Mutex<mpsc::Receiver<bool>>,
}

impl Forward for Gated {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        self.arrived.send(()).ok();
        assert!(self.orders.lock().unwrap().recv().unwrap_or(true), "the test broke the model");
        self.model.forward(passes)
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        self.model.summarise(observations)
    }
}

struct Running {
    address: SocketAddr,
    app: Arc<App>,
    arrivals: Mutex<mpsc::Receiver<()>>,
}

fn start(replies: &[(&str, f32)], options: ServerOptions) -> (Running, mpsc::Sender<bool>) {
    let (arrived, arrivals) = mpsc::channel();
    let (gate, orders) = mpsc::channel();
    let reviser = reviser_with(Gated { model: script(replies), arrived, orders: orders.into() }, Default::default());
    let server = Server::bind(reviser, ServerOptions { port: 0, ..options }).unwrap();
    let running = Running { address: server.address(), app: server.app.clone(), arrivals: arrivals.into() };
    thread::spawn(move || server.run());
    (running, gate)
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let after_a_pause = |_| {
        thread::sleep(Duration::from_millis(5));
        holds()
    };
    assert!((0..6000).any(after_a_pause));
}

impl Running {
    fn post(&self, route: &str, body: Value) -> Response {
        Client::new().post(format!("http://{}{route}", self.address)).json(&body).send().unwrap()
    }

    fn get(&self, route: &str) -> Response {
        reqwest::blocking::get(format!("http://{}{route}", self.address)).unwrap()
    }

    fn revise(&self) -> Response {
        self.post("/v1/revise", json!({ "code": "n = 1\n" }))
    }

    fn await_pass(&self) {
        self.arrivals.lock().unwrap().recv().unwrap();
    }

    fn await_load(&self, load: [usize; 2]) {
        eventually(|| self.app.queue.load() == load);
    }

    /// The data of each event.
    fn stream(&self, route: &str, mut body: Value) -> Vec<Value> {
        body["stream"] = true.into();
        let text = self.post(route, body).text().unwrap();
        text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }
}

#[test]
fn ten_requests_at_a_queue_of_two_give_eight_refusals_at_once_and_calibration_goes_on() {
    let (server, gate) = start(&[(FIXED, 0.0)], ServerOptions { queue: 2, parallel: 1, ..Default::default() });
    thread::scope(|scope| {
        let admitted = [(); 2].map(|()| scope.spawn(|| server.revise().status()));
        server.await_load([1, 1]);
        // Tokenizing this would find it too long.
        for _ in 0..8 {
            let refused = server.post("/v1/revise", json!({ "code": "a\n".repeat(99_999) }));
            assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (429, "1"));
        }
        assert_eq!(server.post("/v1/calibrate", json!({ "logprobs": [-0.5] })).status(), 200);
        drop(gate);
        assert_eq!(admitted.map(|thread| thread.join().unwrap()), [200; 2]);
    });
    assert_eq!(server.revise().status(), 200);
}

#[test]
fn a_caller_who_hangs_up_during_the_prompt_costs_no_further_chunk() {
    for stream in [false, true] {
        let (server, gate) = start(&[(FIXED, 0.0)], ServerOptions::default());
        let body = json!({ "prompt": "a".repeat(900), "stream": stream }).to_string();
        let mut socket = TcpStream::connect(server.address).unwrap();
        let head = "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
        write!(socket, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        server.await_pass();
        socket.shutdown(std::net::Shutdown::Write).unwrap();
        // The server has noticed once it closes its own side.
        std::io::copy(&mut socket, &mut std::io::sink()).ok();
        thread::sleep(Duration::from_millis(200));
        drop(gate);
        server.await_load([0, 0]);
        assert_eq!(server.arrivals.lock().unwrap().try_iter().count(), 0);
        assert!(server.get("/metrics").text().unwrap().contains("calibrev_jobs_total{outcome=\"cancelled\"} 1"));
        assert_eq!(server.revise().json::<Value>().unwrap()["revisions"][0]["text"], FIXED);
    }
}

#[test]
fn when_the_model_thread_dies_waiting_callers_get_errors_and_the_probes_fail() {
    let (server, gate) = start(&[(FIXED, 0.0)], ServerOptions { parallel: 2, ..Default::default() });
    assert_eq!(server.get("/health").status(), 200);
    thread::scope(|scope| {
        let callers = [(); 3].map(|()| scope.spawn(|| server.revise().json::<Value>().unwrap()));
        server.await_load([1, 2]);
        gate.send(false).unwrap();
        for caller in callers {
            assert!(caller.join().unwrap()["error"]["message"].as_str().unwrap().contains("thread has died"));
        }
    });
    eventually(|| server.app.health().is_err());
    assert_eq!(
        [server.get("/health"), server.get("/ready"), server.revise()].map(|response| response.status()),
        [503; 3]
    );
}

#[test]
fn a_request_that_runs_out_of_time_is_told_not_to_retry() {
    let timeout = Duration::from_millis(300);
    let (server, gate) = start(&[(FIXED, 0.0)], ServerOptions { timeout, parallel: 1, ..Default::default() });
    thread::scope(|scope| {
        let running = scope.spawn(|| server.revise());
        server.await_pass();
        let waiting = server.revise();
        drop(gate);
        for response in [waiting, running.join().unwrap()] {
            assert_eq!(
                (response.status().as_u16(), response.headers()["x-should-retry"].to_str().unwrap()),
                (504, "false")
            );
        }
    });
}

#[test]
fn a_job_whose_thread_is_stuck_is_answered_for_and_holds_up_no_drain() {
    let timeout = Duration::from_millis(300);
    let (server, _gate) = start(&[(FIXED, 0.0)], ServerOptions { timeout, parallel: 1, ..Default::default() });
    assert_eq!(server.revise().status(), 504);
    assert_eq!(server.app.queue.load(), [0, 0]);
    let events = server.stream("/v1/completions", json!({ "prompt": "a" }));
    assert_eq!((events.len(), &events[1]["error"]["code"]), (2, &json!("timeout")));
    assert_eq!(server.get("/health").status(), 200);
    tokio::runtime::Runtime::new().unwrap().block_on(server.app.queue.drain());
}

#[test]
fn a_function_narrows_a_revision_and_a_score_unless_lines_do() {
    let (server, _) = start(&[("def g():\n    return 3\n", 0.0)], ServerOptions::default());
    let code = "def f():\n    return 1\n\n\ndef g():\n    return 2\n";
    let ask = |route, mut case: Value| {
        case["code"] = code.into();
        case["language"] = "python".into();
        case["tokens"] = true.into();
        server.post(route, case).json::<Value>().unwrap()
    };
    for (route, revision) in [("/v1/revise", None), ("/v1/score", Some(code.replace('2', "3")))] {
        let by_name = ask(route, json!({ "function": "g", "revision": revision }));
        let by_lines = ask(route, json!({ "lines": "5:6", "function": "f", "revision": revision }));
        assert_eq!(by_name["revisions"], by_lines["revisions"]);
        assert_eq!(by_name["revisions"][0]["text"], code.replace('2', "3"));
        let is_warned = |answer: &Value| answer["warnings"].to_string().contains("`function`");
        assert!(!is_warned(&by_name) && is_warned(&by_lines));
    }
    let unknown = ask("/v1/revise", json!({ "function": "h" }));
    assert!(unknown["error"]["message"].as_str().unwrap().contains("no function `h`"));
}

#[test]
fn a_trace_without_scores_is_kept_out_of_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let (server, _) = start(&[], ServerOptions { store: Some(folder.path().join("store.db")), ..Default::default() });
    for (logprobs, is_kept) in [(None, false), (Some(vec![]), false), (Some(vec![-1.0]), true)] {
        let mut warnings = Vec::new();
        let id = feedback::keep(
            &server.app,
            &crate::calibration::trace::Trace { logprobs, ..Default::default() },
            None,
            None,
            &mut warnings,
        );
        assert_eq!([id.is_some(), warnings.is_empty()], [is_kept; 2]);
    }
}

#[test]
fn an_echo_lists_the_token_that_ended_the_reply_and_streams_the_same() {
    for (reply, max_tokens, listed) in [("", 1, 4), ("x", 1, 4), ("x", 0, 3), ("xy", 9, 6)] {
        let (server, _) = start(&[(reply, 0.0)], ServerOptions::default());
        let request =
            json!({ "prompt": "éa", "echo": true, "logprobs": 1, "max_tokens": max_tokens, "temperature": 0, "n": 2 });
        let whole = server.post("/v1/completions", request.clone()).json::<Value>().unwrap();
        let written = &reply[..reply.len().min(max_tokens)];
        assert_eq!(whole["usage"]["total_tokens"], 3 + 2 * written.len());
        let choice = &whole["choices"][1];
        assert_eq!(choice["text"], format!("éa{written}"));
        assert_eq!(choice["logprobs"]["text_offset"], json!([0, 1, 1, 2, 3, 4][..listed]));
        assert!(choice["logprobs"]["token_logprobs"][0].is_null() && choice["logprobs"]["top_logprobs"][0].is_null());
        let chunks = server.stream("/v1/completions", request);
        let parts = || chunks.iter().map(|chunk| &chunk["choices"][0]).filter(|part| part["index"] == 1);
        assert_eq!(choice["text"], parts().filter_map(|part| part["text"].as_str()).collect::<String>());
        for field in ["tokens", "token_logprobs", "top_logprobs", "text_offset"] {
            let joined: Vec<_> = parts().filter_map(|part| part["logprobs"][field].as_array()).flatten().collect();
            assert_eq!(json!(joined), choice["logprobs"][field]);
        }
    }
}

#[test]
fn candidates_are_streamed_as_they_are_found_and_then_the_same_result() {
    let (server, _) = start(&[(FIXED, 0.0), ("n = 3\n", 1.0)], ServerOptions::default());
    let request = json!({ "code": "n = 1\n", "candidates": 2, "colour": "red" });
    let mut events = server.stream("/v1/revise", request.clone());
    let whole = server.post("/v1/revise", request).json::<Value>().unwrap();
    for event in &mut events[..2] {
        let warnings = event.as_object_mut().unwrap().shift_remove("warnings").unwrap();
        assert!(warnings.to_string().contains("`colour` is unknown"));
    }
    assert_eq!((json!(events[..2]), &events[2]["revisions"]), (whole["revisions"].clone(), &whole["revisions"]));
}

#[test]
fn the_first_candidate_arrives_while_the_model_is_held_before_the_second() {
    let replies = [(FIXED, 0.0), ("n = 3\n", 1.0)];
    let (free, _) = start(&replies, ServerOptions::default());
    let passes = free.revise().json::<Value>().unwrap()["usage"]["passes"].take();
    let (server, gate) = start(&replies, ServerOptions::default());
    (0..passes.as_u64().unwrap()).for_each(|_| gate.send(true).unwrap());
    let response = server.post("/v1/revise", json!({ "code": "n = 1\n", "candidates": 2, "stream": true }));
    // Closing the stream would cancel the request, and free its place.
    let mut lines = BufReader::new(response).lines();
    assert!(lines.next().unwrap().unwrap().contains(r#""text":"n = 2\n""#));
    assert_eq!(server.app.queue.load(), [0, 1]);
}

#[test]
fn a_stream_splits_no_character_and_sends_no_part_of_a_stop_string() {
    let (server, _) = start(&[("s = \"😊\" # en END more", 0.0)], ServerOptions::default());
    let messages = json!([{ "role": "user", "content": "s = \"😊\" # en END more" }]);
    for (stop, max_tokens, expected, reason) in [
        (json!([" END", "ex"]), 99, "s = \"😊\" # en", "stop"),
        (json!("😊\" #"), 99, "s = \"", "stop"),
        (json!(" END"), 18, "s = \"😊\" # en EN", "length"),
        (json!(null), 7, "s = \"\u{fffd}", "length"),
    ] {
        let request =
            json!({ "messages": messages, "stop": stop, "max_tokens": max_tokens, "logprobs": true, "temperature": 0 });
        let whole = server.post("/v1/chat/completions", request.clone()).json::<Value>().unwrap()["choices"][0].take();
        assert_eq!([&whole["message"]["content"], &whole["finish_reason"]], [expected, reason]);
        let chunks: Vec<Value> =
            server.stream("/v1/chat/completions", request).iter().map(|chunk| chunk["choices"][0].clone()).collect();
        assert_eq!(chunks.iter().filter_map(|chunk| chunk["delta"]["content"].as_str()).collect::<String>(), expected);
        let tokens: Vec<&Value> =
            chunks.iter().filter_map(|chunk| chunk["logprobs"]["content"].as_array()).flatten().collect();
        assert_eq!(
            (json!(tokens), &chunks.last().unwrap()["scores"]),
            (whole["logprobs"]["content"].clone(), &whole["scores"])
        );
        let bytes: Vec<u8> = tokens
            .iter()
            .flat_map(|token| serde_json::from_value::<Vec<u8>>(token["bytes"].clone()).unwrap())
            .collect();
        assert_eq!(String::from_utf8_lossy(&bytes), expected);
    }
}
