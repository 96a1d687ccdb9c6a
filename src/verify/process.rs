//! One shell command in its own process group, with limits on time, memory and output.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};

use super::confine::Variables;
use super::scratch::setup_error;
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;

pub const SHELL: &str = "/bin/sh";
/// The watchdog reads a pipe that only we hold, so even if we are killed, it ends the group.
/// The limit is on data rather than address space, of which node and the JVM reserve far more than they use.
/// The first process of a namespace is deaf to its own signals, so the command must not become that one.
const SUPERVISOR: &str = r#"
exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
ulimit -d "$2"
[ $$ = 1 ] || exec /bin/sh -c "$1" 3<&-
(exec /bin/sh -c "$1" 3<&-)
exit
"#;
const POLL: Duration = Duration::from_millis(2);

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

    /// Each limit that is still the default becomes a project's.
    pub(crate) fn for_a_project(self) -> Self {
        let (default, project) = (Self::default(), Self::FOR_A_PROJECT);
        Self {
            time: if self.time == default.time { project.time } else { self.time },
            memory_bytes: if self.memory_bytes == default.memory_bytes {
                project.memory_bytes
            } else {
                self.memory_bytes
            },
            output_bytes: if self.output_bytes == default.output_bytes {
                project.output_bytes
            } else {
                self.output_bytes
            },
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(20), memory_bytes: 2 << 30, output_bytes: 1 << 20 }
    }
}

/// How [`SHELL`] is to be started, as the leader of a new process group.
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    /// All that it gets.
    pub variables: Variables,
    pub input: PipeReader,
    pub output: PipeWriter,
}

impl Launch {
    pub fn unconfined(self) -> io::Result<Pid> {
        let mut command = Command::new(SHELL);
        command.args(self.arguments).current_dir(self.folder).env_clear().envs(self.variables).process_group(0);
        let child = command.stdin(self.input).stdout(self.output.try_clone()?).stderr(self.output).spawn()?;
        Ok(Pid::from_child(&child))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// With its exit status, unless a signal ended it.
    Exited(Option<i32>),
    TimedOut,
    TooMuchOutput,
}

pub struct Ended {
    pub end: End,
    pub output: String,
    pub time: Duration,
}

/// Fails unless `command` is something that the shell can run. An empty one would pass every revision.
pub fn require_command(command: &str) -> Result<()> {
    if command.trim().is_empty() {
        return Err(Error::Check("the check command is empty".into()));
    }
    let parsed = Command::new(SHELL).args(["-n", "-c", &command.replace("{}", "file")]).output();
    let parsed = parsed.map_err(|error| setup_error("cannot start a shell", error))?;
    if parsed.status.success() {
        Ok(())
    } else {
        Err(Error::Check(String::from_utf8_lossy(&parsed.stderr).trim().into()))
    }
}

pub fn run(
    command: &str,
    folder: &Path,
    variables: Variables,
    limits: Limits,
    interrupt: &Interrupt,
    start: impl FnOnce(Launch) -> io::Result<Pid>,
) -> io::Result<Ended> {
    let (input, _lifeline) = io::pipe()?;
    let (reader, output) = io::pipe()?;
    let (sender, printed) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        reader.take(limits.output_bytes.saturating_add(1)).read_to_end(&mut bytes).ok();
        sender.send(bytes).ok();
    })?;
    let arguments =
        ["-c", SUPERVISOR, "calibrev", command, &(limits.memory_bytes / 1024).to_string()].map(OsString::from);
    let began = Instant::now();
    let child = start(Launch { arguments: arguments.into(), folder: folder.into(), variables, input, output })?;

    let mut output = None;
    let is_too_much =
        |output: &Option<Vec<u8>>| output.as_ref().is_some_and(|bytes| bytes.len() as u64 > limits.output_bytes);
    let end = loop {
        output = output.or(printed.try_recv().ok());
        if is_too_much(&output) {
            break End::TooMuchOutput;
        } else if let Some((_, status)) = rustix::process::waitpid(Some(child), WaitOptions::NOHANG)? {
            break End::Exited(status.exit_status());
        } else if began.elapsed() > limits.time || interrupt.check().is_err() {
            break End::TimedOut;
        }
        thread::sleep(POLL);
    };
    rustix::process::kill_process_group(child, Signal::KILL).ok();
    // As a container's first process, we inherit the group's orphans too.
    while retry_on_intr(|| rustix::process::waitpgid(child, WaitOptions::empty())).is_ok() {}
    // The last output may still be in the pipe. A daemon that left the group could hold it open for ever.
    output = output.or_else(|| printed.recv_timeout(Duration::from_secs(1)).ok());
    let end = if is_too_much(&output) { End::TooMuchOutput } else { end };
    Ok(Ended { end, output: String::from_utf8_lossy(&output.unwrap_or_default()).into(), time: began.elapsed() })
}
