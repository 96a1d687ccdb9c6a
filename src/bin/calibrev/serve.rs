//! `serve`.

use anyhow::Result;
use calibrev::Server;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Goal;
use crate::arguments::ServeArguments;

pub fn serve(arguments: ServeArguments) -> Result<Goal> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    limit_arenas();
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false);
    // Only our own events: another crate's might quote a request.
    let ours = Targets::new().with_target("calibrev", Level::INFO);
    tracing_subscriber::registry()
        .with(lines.log_internal_errors(false).with_writer(std::io::stderr))
        .with(ours)
        .init();
    let reviser = arguments.model.reviser(arguments.cutoffs.cutoffs()?)?;
    match Server::bind(reviser, arguments.options())?.run() {
        Err(calibrev::Error::Interrupted) => Ok(Goal::Missed),
        served => Ok(served.map(|()| Goal::Reached)?),
    }
}

/// glibc keeps up to eight arenas for each core, and each holds on to the most that it ever needed. As requests move
/// between threads, memory would creep up for thousands of them. With fewer than one for each core, the model's threads
/// wait for each other.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn limit_arenas() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: no other thread exists yet.
    #[allow(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, cores as i32 + 1);
    }
}
