//! One shell command in its own process group, with limits on time, memory and output.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use rustix::process::{Pid, Signal};

use crate::error::Result;

/// The watchdog reads a pipe that only we hold, so even if we are killed, it ends the group.
/// The limit is on data rather than address space, of which node and the JVM reserve far more than they use.
const SUPERVISOR: &str = r#"
exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
ulimit -d "$2"
exec sh -c "$1" 3<&-
"#;
const TAIL_BYTES: usize = 2000;
const POLL: Duration = Duration::from_millis(5);

/// Limits on one run of the tests. Exceeding any of them is a failing test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// By the wall clock.
    pub time: Duration,
    /// For each process.
    pub memory_bytes: u64,
    /// For stdout and stderr together.
    pub output_bytes: u64,
}

impl Limits {
    /// A project's own suite may compile, and may be talkative.
    pub(crate) const FOR_A_PROJECT: Self =
        Self { time: Duration::from_secs(60), memory_bytes: 8 << 30, output_bytes: 16 << 20 };
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(20), memory_bytes: 2 << 30, output_bytes: 1 << 20 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// With its exit status, unless a signal ended it. A process that runs out of memory ends up here.
    Failed(Option<i32>),
    TimedOut,
    TooMuchOutput,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Passed => write!(formatter, "passed"),
            Self::Failed(Some(status)) => write!(formatter, "exit status {status}"),
            Self::Failed(None) => write!(formatter, "killed by a signal"),
            Self::TimedOut => write!(formatter, "time limit"),
            Self::TooMuchOutput => write!(formatter, "output limit"),
        }
    }
}

/// How a command ended, and what it printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checked {
    pub verdict: Verdict,
    pub output: String,
    pub time: Duration,
}

impl Checked {
    pub fn tail(&self) -> &str {
        self.output[self.output.ceil_char_boundary(self.output.len().saturating_sub(TAIL_BYTES))..].trim()
    }
}

pub struct Job<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub variables: &'a [(String, String)],
}

pub fn run(job: Job, limits: Limits) -> Result<Checked> {
    supervise(job, limits).map_err(super::check_error)
}

fn supervise(job: Job, limits: Limits) -> io::Result<Checked> {
    let (output, writer) = io::pipe()?;
    let mut child = Command::new("sh")
        .args(["-c", SUPERVISOR, "calibrev", job.command, &(limits.memory_bytes / 1024).to_string()])
        .current_dir(job.folder)
        .envs(job.variables.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let (sender, printed) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        output.take(limits.output_bytes.saturating_add(1)).read_to_end(&mut bytes).ok();
        sender.send(bytes).ok();
    });

    let start = Instant::now();
    let mut output = None;
    let is_too_much =
        |output: &Option<Vec<u8>>| output.as_ref().is_some_and(|bytes| bytes.len() as u64 > limits.output_bytes);
    let verdict = loop {
        output = output.or(printed.try_recv().ok());
        if is_too_much(&output) {
            break Verdict::TooMuchOutput;
        } else if let Some(status) = child.try_wait()? {
            break if status.success() { Verdict::Passed } else { Verdict::Failed(status.code()) };
        } else if start.elapsed() > limits.time {
            break Verdict::TimedOut;
        }
        thread::sleep(POLL);
    };
    rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    child.wait()?;
    // The last output may still be in the pipe. A daemon that left the group could hold it open for ever.
    output = output.or_else(|| printed.recv_timeout(Duration::from_secs(1)).ok());
    let verdict = if is_too_much(&output) { Verdict::TooMuchOutput } else { verdict };
    Ok(Checked { verdict, output: String::from_utf8_lossy(&output.unwrap_or_default()).into(), time: start.elapsed() })
}
