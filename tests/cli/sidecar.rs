//! `calibrev serve` in a process of its own.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::workspace::Workspace;

pub struct Sidecar {
    pub url: String,
    pub process: Child,
    client: Client,
}

impl Sidecar {
    /// Its log goes to the workspace's file `log`.
    pub fn start(workspace: &Workspace, flags: &str) -> Self {
        Self::spawn(workspace, workspace.command(&format!("serve --port 0 {flags}")))
    }

    /// `limit` is as for `ulimit`, such as `-n 64`.
    pub fn under(limit: &str, workspace: &Workspace, flags: &str) -> Self {
        Self::spawn(workspace, limited(limit, &workspace.command(&format!("serve --port 0 {flags}"))))
    }

    fn spawn(workspace: &Workspace, mut command: Command) -> Self {
        let log = fs::File::create(workspace.path("log")).unwrap();
        let process = command.stdout(Stdio::null()).stderr(log).spawn();
        let client = Client::builder().timeout(None).build().unwrap();
        let mut sidecar = Self { url: String::new(), process: process.unwrap(), client };
        let url = |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["url"].as_str()?.to_owned());
        while sidecar.url.is_empty() {
            assert!(sidecar.process.try_wait().unwrap().is_none(), "{}", workspace.read("log"));
            thread::sleep(Duration::from_millis(10));
            sidecar.url = workspace.read("log").lines().find_map(url).unwrap_or_default();
        }
        sidecar
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{route}", self.url))
    }

    pub fn get(&self, route: &str) -> RequestBuilder {
        self.request(Method::GET, route)
    }

    pub fn post(&self, route: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, route).json(body)
    }

    #[track_caller]
    pub fn answer(&self, route: &str, body: Value) -> Value {
        expect(200, self.post(route, &body))
    }

    /// The value on the line of the metrics that starts with `name`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").send().unwrap().text().unwrap();
        let line = text.lines().find(|line| line.starts_with(name)).unwrap_or_else(|| panic!("no {name} in {text}"));
        line.rsplit(' ').next().unwrap().parse().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// The command, run under a `ulimit`.
pub fn limited(limit: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit {limit} && exec "$@""#), "sh"]);
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

#[track_caller]
pub fn expect(status: u16, request: RequestBuilder) -> Value {
    let response = request.send().unwrap();
    let actual = response.status();
    let body = response.text().unwrap();
    assert_eq!(actual, status, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// The error has OpenAI's shape and names its cause.
#[track_caller]
pub fn refused(status: u16, request: RequestBuilder, cause: &str) {
    let error = expect(status, request)["error"].take();
    assert!(error["type"].is_string() && error["message"].as_str().unwrap().contains(cause), "{error} lacks {cause:?}");
}
