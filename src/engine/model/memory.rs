//! How much more memory this process may take, under the tightest of its limits.

use std::{fs, thread};

use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::tuned::allocator;
use crate::support::error::{Error, Result};

/// Kept out of the budget, for the threads, requests' texts and answers, the calibrators and the store.
const RESERVE_BYTES: u64 = 64 << 20;
/// A thread's stack is mapped whole, however little of it is used.
const STACK_BYTES: u64 = 2 << 20;
/// One part in this many of the spare memory goes to the gaps between allocations.
const GAP_PARTS: u64 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Headroom {
    pub bytes: u64,
    /// In words for an error.
    pub limit: &'static str,
}

impl Headroom {
    /// `chosen` is the user's own limit on the whole process. `None` where there is none, and the system does not tell.
    pub fn of_process(chosen: Option<u64>) -> Option<Self> {
        let chosen = chosen.map(|bytes| Self::under("--max-memory", bytes, own_bytes("VmRSS")));
        [chosen, Self::resident(), Self::mapped()].into_iter().flatten().min()
    }

    /// Under a limit on mappings, memory that one thread frees must serve the next. Call it before threads start.
    pub fn prepare_allocator() {
        if Self::mapped().is_some_and(|mapped| Self::resident().is_none_or(|resident| mapped < resident)) {
            allocator::share_one_arena();
        }
    }

    /// What requests may share beside weights of this size. `None` if those do not fit.
    pub fn budget(self, weights: u64) -> Option<usize> {
        let spare = self.bytes.checked_sub(weights)?.saturating_sub(RESERVE_BYTES);
        Some((spare - spare / GAP_PARTS) as usize)
    }

    /// Loading would end with a kill, and no message.
    pub fn require(self, weights: u64, remedy: &str) -> Result<()> {
        if weights <= self.bytes {
            return Ok(());
        }
        let [needed, free] = [weights, self.bytes].map(|bytes| bytes as f64 / 1e9);
        Err(Error::Engine(format!(
            "the weights need {needed:.2} GB of memory, and {} leaves {free:.2} GB; use {remedy}",
            self.limit
        )))
    }

    fn under(limit: &'static str, bytes: u64, used: u64) -> Self {
        Self { bytes: bytes.saturating_sub(used), limit }
    }

    fn resident() -> Option<Self> {
        let mut system = System::new().ok()?;
        system.refresh_memory();
        let free = Some(system.available_memory()).filter(|&free| free > 0);
        let free = free.map(|bytes| Self { bytes, limit: "the machine's free memory" });
        // The system's group is a container's. A service or a batch job has one of its own, further down.
        let own = sysinfo::get_current_pid().ok().and_then(|pid| {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
            system.process(pid)?.cgroup_limits()
        });
        let group = own.or_else(|| system.cgroup_limits()).filter(|group| group.total_memory < system.total_memory());
        // A group's own count of what is free takes cached files for used.
        let group = group.map(|group| Self::under("the cgroup's limit", group.total_memory, group.rss));
        free.into_iter().chain(group).min()
    }

    fn mapped() -> Option<Self> {
        let limits = [(Resource::Data, "VmData", "`ulimit -d`"), (Resource::As, "VmSize", "`ulimit -v`")];
        let model_stacks = STACK_BYTES * thread::available_parallelism().map_or(1, usize::from) as u64;
        let headroom = |(resource, field, limit)| {
            Some(Self::under(limit, getrlimit(resource).current?, own_bytes(field) + model_stacks))
        };
        limits.into_iter().filter_map(headroom).min()
    }
}

/// One of the kernel's figures on this process, or 0 where it gives none.
fn own_bytes(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = |line: &str| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB")?.trim().parse().ok();
    status.lines().find_map(kibibytes).map_or(0, |kibibytes: u64| kibibytes << 10)
}
