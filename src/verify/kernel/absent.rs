//! Other systems than Linux have no means of confinement that we know.

use std::io;

use rustix::process::Pid;

use super::confine::View;
use super::process::Launch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Means {}

impl Means {
    pub const ALL: &[Self] = &[];

    pub fn has_mounts(self) -> bool {
        match self {}
    }

    pub fn start(self, _: Launch, _: &View) -> io::Result<Pid> {
        match self {}
    }
}
