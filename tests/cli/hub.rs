//! Downloads, against a stand-in for the hub on a loopback socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::json;

use crate::stand_in::{StandIn, reply};
use crate::workspace::{Printed, ROOT, TINY, Workspace};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const SCORE: &str = "score a.py a.py";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// The weights stop short of their announced length.
    CutOff,
    /// The same, without a length for the client to check.
    CutOffSilently,
    Stall,
    /// The weights are to come through Xet, whose server never answers.
    XetStall,
    Busy,
    OtherFamily,
    Unreachable,
}

fn serve(mut stream: TcpStream, fault: Fault) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, path, ..] = head[0].split(' ').collect::<Vec<_>>()[..] else { return };
    let file = path.rsplit('/').next().unwrap();
    assert!(fault != Fault::Unreachable && (fault != Fault::OtherFamily || file == "config.json"), "asked for {file}");
    let address = stream.local_addr().unwrap();
    let mut reply = |head: String, body: &[u8]| {
        stream.write_all(&[format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").as_bytes(), body].concat()).ok();
    };
    if path.contains("xet-read-token") {
        let token =
            json!({ "accessToken": "t", "exp": 1_u64 << 33, "casUrl": format!("http://{address}/cas") }).to_string();
        return reply(format!("200 OK\r\ncontent-length: {}", token.len()), token.as_bytes());
    }
    if path.starts_with("/cas/") {
        return drop(stream.read(&mut [0]));
    }
    if fault == Fault::Busy && file == "model.safetensors" {
        return reply("507 Insufficient Storage\r\ncontent-length: 0".into(), b"");
    }
    if !path.starts_with("/acme/tiny/") {
        return reply("401 Unauthorized\r\ncontent-length: 0".into(), b"");
    }
    let Ok(mut body) = fs::read(format!("{TINY}/{file}")) else {
        return reply("404 Not Found\r\ncontent-length: 0".into(), b"");
    };
    if fault == Fault::OtherFamily {
        body = br#"{"model_type": "gpt2", "n_embd": 768}"#.into();
    }
    let without_length = format!("200 OK\r\netag: \"{file}\"\r\nx-repo-commit: {COMMIT}");
    let whole = format!("{without_length}\r\ncontent-length: {}", body.len());
    match (method, file, fault) {
        ("HEAD", "model.safetensors", Fault::XetStall) => {
            reply(format!("{whole}\r\nx-xet-hash: {}", "a".repeat(64)), b"")
        }
        ("HEAD", ..) => reply(whole, b""),
        (_, "model.safetensors", Fault::CutOff) => reply(whole, &body[..50_000]),
        (_, "model.safetensors", Fault::CutOffSilently) => reply(without_length, &body[..50_000]),
        (_, "model.safetensors", Fault::Stall) => drop(stream.read(&mut [0])),
        _ => reply(whole, &body),
    }
}

/// A workspace with an empty cache, and the switch for its hub.
fn with_hub(fault: Fault) -> (Workspace, Arc<Mutex<Fault>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut workspace = Workspace::new("acme/tiny");
    workspace.set("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
    workspace.set("HF_HUB_CACHE", workspace.path("cache").display());
    workspace.set("HF_XET_CACHE", workspace.path("xet").display());
    workspace.set("HF_HUB_OFFLINE", "0");
    workspace.write("a.py", "a = 1\n");
    let switch = Arc::new(Mutex::new(fault));
    let current = switch.clone();
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let fault = *current.lock().unwrap();
            thread::spawn(move || serve(stream, fault));
        }
    });
    (workspace, switch)
}

#[test]
fn a_download_is_cached_and_then_needs_no_network() {
    let (mut workspace, switch) = with_hub(Fault::None);
    workspace.refuses("score a.py a.py --offline", "config.json is not in the cache");
    let first = workspace.json(SCORE);
    assert_eq!(first["revisions"], workspace.json(&format!("{SCORE} --model {TINY}"))["revisions"]);
    *switch.lock().unwrap() = Fault::Unreachable;
    assert_eq!(workspace.json(SCORE), first);
    workspace.set("HF_HUB_OFFLINE", "1");
    assert_eq!(workspace.json(SCORE), first);
    workspace.refuses("score a.py a.py --model acme/other", "downloads are off");
}

#[test]
fn a_name_that_does_not_exist_or_another_family_is_refused() {
    let (workspace, _switch) = with_hub(Fault::OtherFamily);
    workspace.refuses(
        "revise a.py --write --model acme/absent",
        "model acme/absent: no such folder, and the hub has no model",
    );
    workspace.refuses("revise a.py --write", "the `gpt2` model family is not implemented");
    workspace.write("cases.jsonl", r#"{"code": "a"}"#);
    workspace.refuses("run cases.jsonl -o traces.jsonl", "`gpt2`");
    assert!(workspace.read("a.py") == "a = 1\n" && !workspace.path("traces.jsonl").exists());
}

#[test]
fn a_broken_download_is_named_and_the_next_try_succeeds() {
    for (fault, cause) in [
        (Fault::CutOff, " was cut off"),
        (Fault::CutOffSilently, " was cut off at 50000"),
        (Fault::Stall, " stalled"),
        (Fault::XetStall, " stalled"),
        (Fault::Busy, ": HTTP error: 507"),
    ] {
        let (mut workspace, switch) = with_hub(fault);
        workspace.set("HF_HUB_DOWNLOAD_TIMEOUT", if cause == " stalled" { 3 } else { 60 });
        let printed = workspace.expect(3, "revise a.py --write");
        assert!(printed.stderr.contains(&format!("model.safetensors{cause}")), "{}", printed.stderr);
        assert_eq!(workspace.read("a.py"), "a = 1\n");
        *switch.lock().unwrap() = Fault::None;
        workspace.expect(0, SCORE);
    }
}

#[test]
fn weights_that_another_tool_left_short_are_named() {
    let (workspace, _switch) = with_hub(Fault::None);
    workspace.expect(0, SCORE);
    let weights = workspace.path(&format!("cache/models--acme--tiny/snapshots/{COMMIT}/model.safetensors"));
    for length in [60_000, 100, 0] {
        fs::File::options().write(true).open(&weights).unwrap().set_len(length).unwrap();
        workspace.refuses(SCORE, "their download was cut off");
    }
}

#[test]
fn offline_no_command_asks_the_hub_for_the_embedder() {
    let hub = StandIn::start(vec![(404, json!({}))]);
    let engine = StandIn::start((0..120).map(|index| reply(&"x = 2\n".repeat(1 + index % 2))).collect());
    let mut workspace = Workspace::new("acme/tiny");
    workspace.set("HF_ENDPOINT", &hub.url);
    workspace.set("HF_HUB_CACHE", workspace.path("cache").display());
    workspace.set("HF_HUB_OFFLINE", "0");
    let row = |index: usize| format!("-{index},{},text {index}\n", index.is_multiple_of(3));
    workspace.write("rows.csv", format!("logprobs,correct,text\n{}", (0..120).map(row).collect::<String>()));
    let case = json!({ "language": "python", "code": "x = 1\n", "reference": "x = 2\n" });
    workspace.write("cases.jsonl", format!("{case}\n").repeat(120));
    let local = fs::read_to_string(format!("{ROOT}/tests/fixtures/formats/calibrator-1-local.json")).unwrap();
    workspace.write(
        "text.json",
        local.replace(r#""space": "own""#, r#""space": "text""#).replace(r#": "score""#, r#": "min""#),
    );
    let run = format!("run cases.jsonl -o traces.jsonl --fit c.json --upstream {}", engine.url);
    let serve = format!("serve --port 0 --calibrator text.json --upstream {}", engine.url);
    let lines = [
        (0, "fit rows.csv -o c.json"),
        (0, "compare rows.csv rows.csv"),
        (0, &run),
        (2, "apply text.json rows.csv"),
        (2, "evaluate text.json rows.csv"),
        (2, "import rows.csv -o imported.jsonl --embed"),
        (2, "study cases.jsonl -o study"),
        (2, &serve),
    ];
    for (status, line) in lines {
        let by_flag = workspace.command(&format!("{line} --offline")).output();
        let by_variable = workspace.command(line).env("CALIBREV_OFFLINE", "1").output();
        for output in [by_flag, by_variable] {
            let Printed { stdout, stderr } = Printed::with_status(status, output.unwrap());
            assert!(format!("{stdout}{stderr}").contains("downloads are off"), "{line}: {stdout}{stderr}");
        }
    }
    assert!(hub.requests.try_recv().is_err());
    workspace.expect(2, "apply text.json rows.csv");
    assert!(hub.requests.try_recv().is_ok());
}
