//! A scratch folder to run the binary in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const TINY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tiny");
pub const SMALL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
/// Any model may use a calibrator fitted on these, since they name none.
pub const OWN_ROWS: &str = "logprobs,correct\n-0.1,1\n-0.2,1\n-0.5,0\n-0.7,1\n-2,0\n-9,0\n";

pub struct Workspace {
    folder: tempfile::TempDir,
    /// Stands for the user's own folder of state.
    pub state: tempfile::TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Workspace {
    pub fn new(model: &str) -> Self {
        let [folder, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let variables = vec![("CALIBREV_MODEL", model.into()), ("XDG_STATE_HOME", state.path().display().to_string())];
        Self { folder, state, variables }
    }

    pub fn set(&mut self, variable: &'static str, value: impl ToString) {
        self.variables.push((variable, value.to_string()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Value> {
        json_lines(&self.read(name))
    }

    /// What it prints. It must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        Printed::with_status(0, command.output().unwrap()).stdout
    }

    /// Commits every file, to a new repository if need be.
    #[track_caller]
    pub fn commit(&self) {
        self.shell(
            "git init -q && git add -A && git -c user.name=Test -c user.email=test@example.org commit -qm Change",
        );
    }

    /// `line` is split as a shell would split it, and nothing in it is expanded.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_calibrev"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.folder).envs(self.variables.clone());
        command
    }

    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> Printed {
        Printed::with_status(status, self.command(line).output().unwrap())
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.expect(0, &format!("{line} --json")).stdout).unwrap()
    }

    /// Status 2, nothing on stdout, and the cause on stderr.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let printed = self.expect(2, line);
        assert!(printed.stdout.is_empty() && printed.stderr.contains(cause), "{:?} lacks {cause:?}", printed.stderr);
    }
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    #[track_caller]
    pub fn with_status(status: i32, output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{stdout}\n{stderr}");
        Self { stdout, stderr }
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The `field` of each item in a JSON array.
pub fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// The largest difference between the numbers of two JSON values, which must agree in all else.
#[track_caller]
pub fn largest_gap(a: &Value, b: &Value) -> f64 {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs(),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| largest_gap(a, b)).fold(0.0, f64::max)
        }
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().map(|(key, a)| largest_gap(a, &b[key])).fold(0.0, f64::max)
        }
        _ => {
            assert_eq!(a, b);
            0.0
        }
    }
}
