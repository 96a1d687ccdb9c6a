//! The server within its memory, its connections and its time.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sidecar::{Sidecar, expect, limited, refused};
use crate::stand_in::{STALL, StandIn, reply};
use crate::workspace::{Printed, SMALL, TINY, Workspace};

/// In KiB. It holds the 135M and one of the cases below, and not four.
const MEMORY: usize = 600 << 10;

/// To be scored. No two share much of a prompt.
fn case(index: usize, lines: usize) -> Value {
    let code: String = (0..lines).map(|line| format!("x{index} = f(x{index}, {})\n", 10 + line % 90)).collect();
    json!({ "id": index.to_string(), "revision": code.replacen('f', "g", 1), "code": code, "language": "python" })
}

fn connect(sidecar: &Sidecar, opening: &str) -> TcpStream {
    let mut socket = TcpStream::connect(sidecar.url.trim_start_matches("http://")).unwrap();
    socket.write_all(opening.as_bytes()).unwrap();
    socket
}

#[test]
fn requests_that_outgrow_the_memory_together_wait_and_one_that_never_fits_is_refused() {
    let workspace = Workspace::new(SMALL);
    let alone = Sidecar::start(&workspace, "").answer("/v1/score", case(0, 60))["revisions"].take();
    let sidecar = Sidecar::under(&format!("-d {MEMORY}"), &workspace, "");
    let together = thread::scope(|scope| {
        let sidecar = &sidecar;
        let callers = [0, 1, 2, 3].map(|index| scope.spawn(move || sidecar.answer("/v1/score", case(index, 60))));
        refused(400, sidecar.post("/v1/score", &case(4, 250)), "`ulimit -d` leaves");
        callers.map(|caller| caller.join().unwrap())
    });
    assert_eq!(together[0]["revisions"], alone);
    assert_eq!(sidecar.metric(r#"calibrev_memory_bytes{state="taken"}"#), 0.0);
}

#[test]
fn a_parallel_run_waits_for_memory_too() {
    let workspace = Workspace::new(SMALL);
    workspace.write("cases.jsonl", (0..4).map(|index| format!("{}\n", case(index, 60))).collect::<String>());
    let run = workspace.command("run cases.jsonl -o traces.jsonl --parallel 4");
    Printed::with_status(0, limited(&format!("-d {MEMORY}"), &run).output().unwrap());
    assert_eq!(workspace.rows("traces.jsonl").iter().filter(|row| row["logprobs"].is_array()).count(), 4);
}

#[test]
fn long_files_take_turns_to_be_parsed() {
    let others: String = (0..9000).map(|index| format!("def f{index}(a, b):\n    return [a + b, {index}]\n")).collect();
    let code = format!("def g(a):\n    return a - 1\n\n{others}");
    let case = json!({ "code": code, "language": "python", "function": "g", "allow_unchanged": true });
    let upstream = StandIn::start(vec![reply("def g(a):\n    return a + 1\n")]);
    for (model, flags) in [(TINY, "--max-tokens 8".into()), ("mock", format!("--upstream {}", upstream.url))] {
        let sidecar = Sidecar::under("-d 200000", &Workspace::new(model), &format!("--context-tokens 0 {flags}"));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| sidecar.answer("/v1/revise", case.clone()));
            }
        });
    }
}

#[test]
fn connections_that_keep_us_waiting_make_room_for_a_probe() {
    let sidecar = Sidecar::under("-n 64", &Workspace::new(TINY), "");
    let slow_body = "POST /v1/revise HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{";
    for opening in ["", "GET /health HTTP/1.1\r\nX-Slow: a", "GET /health HTTP/1.1\r\n\r\n", slow_body] {
        let _quiet: Vec<_> = (0..100).map(|_| connect(&sidecar, opening)).collect();
        let mut probe = connect(&sidecar, "GET /health HTTP/1.1\r\nConnection: close\r\n\r\n");
        // It is shorter than any of the server's own time limits.
        probe.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let mut answer = String::new();
        probe.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    }
}

#[test]
fn a_request_at_work_keeps_its_connection_and_sigterm_waits_only_for_its_time_limit() {
    let upstream = StandIn::start(vec![(STALL, Value::Null)]);
    let flags = format!("--upstream {} --request-timeout 5", upstream.url);
    let mut sidecar = Sidecar::under("-n 64", &Workspace::new("mock"), &flags);
    let _quiet = thread::scope(|scope| {
        scope.spawn(|| refused(504, sidecar.post("/v1/revise", &json!({ "code": "n = 1\n" })), "out of time"));
        upstream.requests.recv().unwrap();
        let quiet: Vec<_> = (0..100).map(|_| connect(&sidecar, "GET /health HTTP/1.1\r\nX-Slow: a")).collect();
        expect(200, sidecar.get("/health"));
        sidecar.signal(Signal::TERM);
        quiet
    });
    assert_eq!(sidecar.process.wait().unwrap().code(), Some(0));
}
