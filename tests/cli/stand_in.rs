//! A stand-in for another engine, on a loopback socket, which gives the answers that a test hands it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

/// As a status, it makes the server say nothing at all.
pub const STALL: u16 = 0;

pub struct StandIn {
    pub url: String,
    /// Each request's head and body.
    pub requests: Receiver<(String, Value)>,
}

impl StandIn {
    /// The last answer is repeated.
    pub fn start(answers: Vec<(u16, Value)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (sender, requests) = mpsc::channel();
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for (index, stream) in listener.incoming().map_while(Result::ok).enumerate() {
                let mut reader = BufReader::new(&stream);
                let head: Vec<String> =
                    (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
                sender.send((head.join("\n"), body)).ok();
                let (status, body) = &answers[index.min(answers.len() - 1)];
                if *status == STALL {
                    stalled.push(stream);
                } else {
                    write!(&stream, "HTTP/1.1 {status} X\r\nconnection: close\r\nretry-after: 0\r\n\r\n{body}").ok();
                }
            }
        });
        Self { url, requests }
    }
}

/// A chat reply with `code` in a fence. Each of the tokens of three lines has the log-probability −0.25.
pub fn reply(code: &str) -> (u16, Value) {
    chat(&format!("Here:\n```python\n{code}```\nDone."), -1.0 / (1 + code.lines().count()) as f64)
}

/// One word in each token, which leads its rival by 2.
pub fn chat(text: &str, logprob: f64) -> (u16, Value) {
    let token = |token: &str| {
        let listed = json!([{ "token": token, "logprob": logprob }, { "token": "rival", "logprob": logprob - 2.0 }]);
        json!({ "token": token, "logprob": logprob, "top_logprobs": listed })
    };
    let tokens: Value = text.split_inclusive([' ', '\n']).map(token).collect();
    let choice = json!({ "finish_reason": "stop", "message": { "content": text }, "logprobs": { "content": tokens } });
    (200, json!({ "choices": [choice], "usage": { "prompt_tokens": 9 } }))
}
