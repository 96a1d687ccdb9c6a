//! Requests whose prompts continue one another. They read in turn, so that each finds the last one's cache, and write together.

use std::convert::Infallible;
use std::sync::mpsc::{self, Sender};
use std::{panic, thread};

/// Dropping it starts the next request.
pub struct Baton {
    _held: Sender<Infallible>,
}

/// Runs `work` on a thread for each item, and answers in their order. Their passes are batched once the engine is shared.
pub fn relay<T: Send, R: Send>(items: impl Iterator<Item = T>, work: impl Fn(T, Baton) -> R + Sync) -> Vec<R> {
    let work = &work;
    thread::scope(|scope| {
        let start = |item| {
            let (_held, released) = mpsc::channel();
            let runner = scope.spawn(move || work(item, Baton { _held }));
            let Err(_) = released.recv();
            runner
        };
        let runners: Vec<_> = items.map(start).collect();
        runners.into_iter().map(|runner| runner.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}
