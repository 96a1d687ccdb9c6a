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
const POLL: Duration = Duration::from_millis(5);

/// Limits on one run of the tests. Exceeding any of them is a failing test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    pub time: Duration,
    /// For each process.
    pub memory_bytes: u64,
    /// For stdout and stderr together.
    pub output_bytes: u64,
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

pub struct Job<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub variables: &'a [(&'a str, &'a str)],
}

pub fn run(job: Job, limits: Limits) -> Result<Verdict> {
    supervise(job, limits).map_err(super::check_error)
}

fn supervise(job: Job, limits: Limits) -> io::Result<Verdict> {
    let (output, writer) = io::pipe()?;
    let mut child = Command::new("sh")
        .args(["-c", SUPERVISOR, "calibrev", job.command, &(limits.memory_bytes / 1024).to_string()])
        .current_dir(job.folder)
        .envs(job.variables.iter().copied())
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let (sender, overflow) = mpsc::channel();
    thread::spawn(move || {
        let mut output = output.take(limits.output_bytes.saturating_add(1));
        let bytes = io::copy(&mut output, &mut io::sink()).unwrap_or(0);
        sender.send(bytes > limits.output_bytes).ok();
    });

    let start = Instant::now();
    let verdict = loop {
        if overflow.try_recv() == Ok(true) {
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
    let overflowed = overflow.recv_timeout(Duration::from_secs(1)) == Ok(true);
    Ok(if overflowed { Verdict::TooMuchOutput } else { verdict })
}
