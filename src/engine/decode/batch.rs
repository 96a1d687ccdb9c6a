//! One thread that owns the model, and runs the passes of concurrent requests together.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Forward, Observation, Pass, PassCost, Passed, Summary};
use crate::support::error::{Error, Result};

/// How long to wait for the requests of the last batch to come back. Without it they would split into groups that take turns.
const GATHERING: Duration = Duration::from_millis(5);
/// A pass of up to this many rows is writing, and never waits for a later batch.
const SHORT_PASS_ROWS: usize = 6;
/// Passes of more than `SHORT_PASS_ROWS` share this many rows of a batch, first come first served.
const LONG_PASS_ROWS: usize = 48;

struct Waiting {
    pass: Pass,
    answer: Sender<Result<Passed>>,
}

/// Stands in for the model on any number of threads.
pub struct Batcher {
    model: Arc<dyn Forward>,
    inbox: Sender<Waiting>,
    crowded: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Batcher {
    pub fn new(model: Arc<dyn Forward>) -> Result<Self> {
        let (inbox, arrivals) = mpsc::channel();
        let crowded = Arc::<AtomicBool>::default();
        let own = model.clone();
        let flag = crowded.clone();
        let thread = thread::Builder::new().name("model".into()).spawn(move || serve(&*own, &arrivals, &flag));
        Ok(Self { model, inbox, crowded, thread: thread.map_err(|error| Error::Engine(error.to_string()))? })
    }
}

impl Forward for Batcher {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        let submit = |pass: Pass| {
            let (answer, answered) = mpsc::channel();
            // If the thread is gone, `answer` is dropped here, and the wait below fails.
            self.inbox.send(Waiting { pass, answer }).ok();
            answered
        };
        let submitted: Vec<_> = passes.into_iter().map(submit).collect();
        let died = |_| Error::Engine("the model's thread has died".into());
        submitted.into_iter().map(|answered| answered.recv().map_err(died)?).collect()
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        self.model.summarise(observations)
    }

    fn pass_cost(&self) -> PassCost {
        self.model.pass_cost()
    }

    fn is_crowded(&self) -> bool {
        self.crowded.load(Ordering::Relaxed)
    }

    fn is_alive(&self) -> bool {
        !self.thread.is_finished()
    }
}

/// Returns when the [`Batcher`] is dropped.
fn serve(model: &dyn Forward, arrivals: &Receiver<Waiting>, crowded: &AtomicBool) {
    let mut waiting = VecDeque::new();
    let mut answered = 0;
    loop {
        let deadline = Instant::now() + GATHERING;
        let returning = |_| arrivals.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        waiting.extend((0..answered).map_while(returning));
        if waiting.is_empty() {
            crowded.store(false, Ordering::Relaxed);
            let Ok(first) = arrivals.recv() else { return };
            waiting.push_back(first);
        }
        waiting.extend(arrivals.try_iter());
        let is_crowded = waiting.len() > 1 && !model.is_on_gpu();
        crowded.store(is_crowded, Ordering::Relaxed);

        let batch = if is_crowded { take_batch(&mut waiting) } else { std::mem::take(&mut waiting) };
        let (passes, answers): (Vec<_>, Vec<_>) = batch.into_iter().map(|taken| (taken.pass, taken.answer)).unzip();
        answered = answers.len();
        match model.forward(passes) {
            Ok(passed) => answers.iter().zip(passed).for_each(|(answer, passed)| drop(answer.send(Ok(passed)))),
            Err(error) => answers.iter().for_each(|answer| drop(answer.send(Err(copy_of(&error))))),
        }
    }
}

fn copy_of(error: &Error) -> Error {
    Error::Engine(if let Error::Engine(reason) = error { reason.clone() } else { error.to_string() })
}

fn take_batch(waiting: &mut VecDeque<Waiting>) -> VecDeque<Waiting> {
    let mut long_rows = 0;
    let fits = |Waiting { pass, .. }: &Waiting| {
        let is_short = pass.tokens.len() <= SHORT_PASS_ROWS;
        let fits = is_short || long_rows < LONG_PASS_ROWS;
        long_rows += if is_short { 0 } else { pass.tokens.len() };
        fits
    };
    let (batch, rest) = waiting.drain(..).partition(fits);
    *waiting = rest;
    batch
}
