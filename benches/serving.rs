//! The server, as a process of its own: what HTTP adds, what concurrency gains, and whether memory stays flat.
//!
//!     cargo bench --bench serving -- overhead|throughput|memory [CASES] [--every N] [--model NAME]

mod common;

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use calibrev::{Case, Options, Reviser};
use clap::{Parser, ValueEnum};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use common::Workload;

const ROUNDS: usize = 3;
const TOPICS: [&str; 8] = ["tides", "the moon", "bees", "glaciers", "chess", "bread", "maps", "violins"];

#[derive(Parser)]
struct Arguments {
    measure: Measure,
    #[command(flatten)]
    workload: Workload,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    Overhead,
    Throughput,
    Memory,
}

struct Sidecar {
    process: Child,
    url: String,
    client: Client,
    _folder: tempfile::TempDir,
}

impl Sidecar {
    /// With a store, as a server that takes feedback has.
    fn start(model: &str, flags: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_calibrev"));
        command
            .args(["serve", "--port", "0", "--model", model, "--store"])
            .arg(folder.path().join("store"))
            .args(flags);
        let mut process = command.stderr(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(process.stderr.take().context("no log")?);
        let url = |line: String| Some(serde_json::from_str::<Value>(&line).ok()?["url"].as_str()?.to_owned());
        let url = (&mut log).lines().map_while(Result::ok).find_map(url).context("the server did not start")?;
        thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        Ok(Self { process, url, client: Client::builder().timeout(None).build()?, _folder: folder })
    }

    fn post(&self, route: &str, body: &Value) -> RequestBuilder {
        self.client.post(format!("{}{route}", self.url)).json(body)
    }

    fn answer(&self, route: &str, body: &Value) -> Result<Value> {
        Ok(self.post(route, body).send()?.error_for_status()?.json()?)
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    work().map(|value| (value, start.elapsed().as_secs_f64()))
}

fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a client does not panic")).collect()
    })
}

fn chat(topic: &str, max_tokens: usize) -> Value {
    json!({ "messages": [{ "role": "user", "content": format!("Write an essay on {topic}.") }], "max_tokens": max_tokens, "seed": 1 })
}

/// Seconds for each request by the library and over HTTP, and its passes.
///
/// The two take turns, and each caches only the request before. A case counts with its best round.
fn race(model: &str, cases: &[Case], max_tokens: Option<usize>) -> Result<([f64; 2], u64)> {
    let limit = max_tokens.map(|most| format!("--max-tokens={most}"));
    let flags: Vec<&str> = ["--cache-tokens=0"].into_iter().chain(limit.as_deref()).collect();
    let sidecar = Sidecar::start(model, &flags)?;
    let mut options = Options::default();
    options.model = model.into();
    options.max_tokens = max_tokens;
    let mut reviser = Reviser::new(options)?;
    let mut best = vec![[f64::MAX; 2]; cases.len()];
    let mut passes = 0;
    for round in 0..ROUNDS {
        for (index, case) in cases.iter().enumerate() {
            let mut answers = [Value::Null, Value::Null];
            for side in [(round + index) % 2, (round + index + 1) % 2] {
                let direct = || Ok(reviser.revise(case)?.to_json(false));
                let (answer, time) =
                    if side == 0 { timed(direct)? } else { timed(|| sidecar.answer("/v1/revise", &json!(case)))? };
                answers[side] = answer;
                best[index][side] = time.min(best[index][side]);
            }
            ensure!(
                answers[0]["revisions"][0]["scores"] == answers[1]["revisions"][0]["scores"],
                "the two answers differ"
            );
            passes += answers[1]["usage"]["passes"].as_u64().context("no usage")?;
        }
    }
    let mean = |side: usize| best.iter().map(|times| times[side]).sum::<f64>() / cases.len() as f64;
    Ok(([mean(0), mean(1)], passes / (ROUNDS * cases.len()) as u64))
}

/// A real model's speed drifts by more than HTTP costs. So the same path is also timed with one that takes next to no time.
fn overhead(workload: &Workload) -> Result<()> {
    let mut cases = workload.read()?;
    let ([library, http], passes) = race(&workload.model, &cases, None)?;
    let added = 100.0 * (http / library - 1.0);
    println!(
        "{} cases, {passes} passes each: {library:.3} s by the library, {http:.3} s over HTTP, {added:+.1}%",
        cases.len()
    );
    // Each byte is a token to it, and its context is short.
    cases.retain(|case| case.code.len() + case.instruction.as_ref().map_or(0, String::len) < 500);
    let ([bare, served], passes) = race("tests/fixtures/tiny", &cases, Some(16))?;
    let milliseconds = 1000.0 * (served - bare);
    let share = 100.0 * (served - bare) / library;
    println!(
        "with the tiny checkpoint, {passes} passes each: HTTP adds {milliseconds:.1} ms, {share:.2}% of the above"
    );
    Ok(())
}

/// Prompts count in the time. Each round has its own, so only the system message is cached.
fn throughput(workload: &Workload) -> Result<()> {
    let sidecar = Sidecar::start(&workload.model, &[])?;
    sidecar.answer("/v1/chat/completions", &chat("rain", 4))?;
    for round in 0..ROUNDS {
        let rate = |clients: usize| {
            let ask = |index: usize| {
                let answer = sidecar
                    .answer("/v1/chat/completions", &chat(&format!("{} ({round}, {clients})", TOPICS[index]), 128))?;
                answer["usage"]["completion_tokens"].as_f64().context("no usage")
            };
            timed(|| on_threads(clients, ask)).map(|(tokens, seconds)| tokens.iter().sum::<f64>() / seconds)
        };
        let one = rate(1)?;
        let eight = rate(8)?;
        println!("tokens a second: {one:.1} for one, {eight:.1} for eight, {:.2} times", eight / one);
    }
    Ok(())
}

/// Ten rounds of a hundred requests from four clients, at a queue of three.
fn memory(workload: &Workload) -> Result<()> {
    let sidecar = Sidecar::start(&workload.model, &["--queue", "3", "--store-limit", "1", "--max-tokens", "24"])?;
    let send = |number: usize| {
        let code = format!("def f{number}(a):\n    return a - {number}\n");
        let request = match number % 7 {
            0 => sidecar
                .post("/v1/revise", &json!({ "code": code, "language": "python", "candidates": 2, "stream": true })),
            1 => sidecar.post("/v1/score", &json!({ "code": code, "revision": code.replace('-', "+") })),
            2 => sidecar.post("/v1/chat/completions", &chat(&code, 8)),
            3 => sidecar.post("/v1/completions", &json!({ "prompt": code, "n": 2, "stream": true, "max_tokens": 8 })),
            4 => sidecar.post("/v1/calibrate", &json!({ "logprobs": vec![-0.5; 500] })),
            5 => sidecar.post("/v1/revise", &json!({ "code": code.repeat(2000) })),
            _ => sidecar.post("/v1/chat/completions", &chat(&code.repeat(20), 500)).timeout(Duration::from_millis(200)),
        };
        match request.send().and_then(|response| Ok((response.status().as_u16(), response.bytes()?))) {
            Ok((429, _)) => {
                thread::sleep(Duration::from_millis(300));
                Ok("429".to_owned())
            }
            Ok((status, _)) => Ok(status.to_string()),
            Err(error) if error.is_timeout() => Ok("cancelled".into()),
            Err(error) => Err(error.into()),
        }
    };
    let mut counts = std::collections::BTreeMap::<String, usize>::new();
    for round in 0..10 {
        let client =
            |client: usize| (0..25).map(|index| send(100 * round + 25 * client + index)).collect::<Result<Vec<_>>>();
        on_threads(4, client)?.into_iter().flatten().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
        let resident = common::memory_bytes(&sidecar.process.id().to_string(), "VmRSS")?;
        println!("after {:4} requests: {} MB", 100 * (round + 1), resident / 1_000_000);
    }
    println!("{counts:?}");
    Ok(())
}

fn main() -> Result<()> {
    let Arguments { measure, workload } = Arguments::parse();
    match measure {
        Measure::Overhead => overhead(&workload),
        Measure::Throughput => throughput(&workload),
        Measure::Memory => memory(&workload),
    }
}
