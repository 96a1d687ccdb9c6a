//! The command `serve`: it sets up the log and hands over to the server.

use anyhow::Result;
use calibrev::Server;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::arguments::ServeArguments;
use super::goal::Goal;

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
    let options = arguments.options();
    let place = arguments.record.place(options.store.as_ref().map(|store| store.with_added_extension("record")));
    let workload = arguments.record.workload.clone().unwrap_or("server".into());
    let reviser = arguments.model.reviser(arguments.cutoffs.cutoffs()?, (place, workload))?;
    match Server::bind(reviser, options)?.run() {
        Err(calibrev::Error::Interrupted) => Ok(Goal::Missed),
        served => Ok(served.map(|()| Goal::Reached)?),
    }
}

/// glibc keeps up to eight arenas for each core, and each holds on to the most that it ever needed. As requests move
/// between threads, memory would creep up over thousands of requests. With fewer arenas than cores, the model's threads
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
