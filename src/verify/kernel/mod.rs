//! Linux's two means of confining a process. Both enforce the same [`View`].

#![allow(unsafe_code)]

mod landlock;
mod namespaces;
mod seccomp;
mod spawn;
mod supervisor;

use std::io;

use rustix::process::Pid;

use super::confine::View;
use super::process::Launch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Means {
    /// Files, a loopback and processes of the tests' own.
    Namespaces,
    /// With seccomp for what it leaves open. Containers and Ubuntu mostly forbid namespaces, and allow this.
    Landlock,
}

impl Means {
    /// The best first.
    pub const ALL: &[Self] = &[Self::Namespaces, Self::Landlock];

    /// Whether tests have a `/tmp` of their own.
    pub fn has_mounts(self) -> bool {
        self == Self::Namespaces
    }

    pub fn start(self, launch: Launch, view: &View) -> io::Result<Pid> {
        match self {
            Self::Namespaces => {
                let mut steps = namespaces::steps(view)?;
                steps.extend(landlock::for_sockets(view)?);
                spawn::spawn(launch, namespaces::flags(view), steps)
            }
            Self::Landlock => {
                let restriction = landlock::for_files(view)?;
                let (filter, listener) = seccomp::filter(&supervisor::rules())?;
                // The listener is opened in the child, and must be ours too.
                let child = spawn::spawn(launch, libc::CLONE_FILES, vec![restriction, filter]);
                if let Some(listener) = listener.take() {
                    supervisor::start(listener, view.clone(), landlock::confines_sockets())?;
                }
                child
            }
        }
    }
}
