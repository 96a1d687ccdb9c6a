//! What a caller tells the decoder about a reply.

use super::{Distribution, Pick, Sampling};
use crate::support::error::Result;

/// How many of the likeliest tokens are kept by default. A branch may force any but the first.
const LIKELIEST: usize = 4;

/// Decides where a reply is over.
pub trait Ending {
    /// If the last token of `reply` ends it, how many tokens are kept.
    fn kept(&self, reply: &[u32]) -> Option<usize>;
}

pub type Guide<'a> = &'a dyn Fn(&Distribution) -> Result<u32>;

/// How to write one reply.
#[derive(Clone, Copy)]
pub struct Generation<'a> {
    /// The reply starts with these tokens, which keep their true probabilities.
    pub forced: &'a [u32],
    /// The longest reply.
    pub limit: usize,
    pub ending: &'a dyn Ending,
    /// Greedy if `None`.
    pub sampling: Option<Sampling>,
    /// Picks each token that is not forced, and overrides `sampling`.
    pub guide: Option<Guide<'a>>,
    /// A reply that this one may resemble. It only feeds the drafts.
    pub resembles: &'a [u32],
    /// How many tokens [`Pick::likeliest`] holds.
    pub likeliest: usize,
    /// Sees each token as it is picked, even one that the ending will cut.
    pub watch: Option<&'a dyn Fn(&Pick)>,
}

impl<'a> Generation<'a> {
    pub fn greedy(limit: usize, ending: &'a dyn Ending) -> Self {
        Self {
            forced: &[],
            limit,
            ending,
            sampling: None,
            guide: None,
            resembles: &[],
            likeliest: LIKELIEST,
            watch: None,
        }
    }
}
