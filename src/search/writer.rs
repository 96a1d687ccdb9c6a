//! The contract of whatever writes replies.

use std::time::Duration;

use super::candidate::Candidate;
use crate::engine::decode::{Sampling, Usage};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// Writes the replies to one case: our own engine, or an upstream server.
pub trait Writer {
    /// The likeliest reply, or the supplied one. Asking again starts the branches over, and repeats the reply with its cost.
    fn first(&mut self) -> Result<Written>;

    fn sample(&mut self, sampling: Sampling) -> Result<Written>;

    /// The next most promising reply, until none is left. `follow` tells whether the last one is worth branching from too.
    fn branch(&mut self, breadth: Breadth, follow: bool) -> Result<Option<Written>>;

    /// How many useless replies in a row are worth waiting out, at what they cost here.
    fn patience(&self) -> usize;

    fn set_interrupt(&mut self, interrupt: Interrupt);

    fn usage(&self) -> Usage;

    /// Empty where the tokenizer is not ours.
    fn prompt_ids(&self) -> &[u32];
}

/// How far the search for branches reaches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Breadth {
    /// How many other tokens are tried at one place.
    pub rivals: usize,
    /// How many forced tokens one reply may have.
    pub forks: usize,
    /// Added to a fork's margin, for its place in the search alone, for each way in which it is more than a swap of one
    /// token for its runner-up: it starts a line, takes a later rival, or follows another fork. Those cost more and fix less.
    pub handicap: f64,
}

impl Default for Breadth {
    fn default() -> Self {
        Self { rivals: 3, forks: 3, handicap: 1.0 }
    }
}

/// A reply, and what it cost.
#[derive(Clone)]
pub struct Written {
    /// `None` if it holds no code.
    pub candidate: Option<Candidate>,
    /// The first reply's includes reading the prompt.
    pub time: Duration,
    /// Newly written: the start that a branch shares is not counted.
    pub tokens: usize,
}
