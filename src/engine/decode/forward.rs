//! All that decoding needs of a model.

use std::any::Any;
use std::sync::Arc;

use super::pace::PassCost;
use super::{Distribution, Observation, Summary};
use crate::support::error::Result;

/// Bounds a pass's working memory. Larger passes are no faster for each row.
pub const MAX_PASS_ROWS: usize = 96;

/// A model. It keeps nothing between calls: what it knows of a sequence travels in the sequence's [`Cache`].
pub trait Forward: Send + Sync {
    /// Runs the passes together, and answers them in order.
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>>;

    /// `observations` are those of the prompt's last token, and of each token of the reply.
    fn summarise(&self, observations: &[Observation]) -> Result<Summary>;

    /// Lets go of what `cache` holds past `length` positions, where that is free.
    fn shorten(&self, cache: Cache, _length: usize) -> Cache {
        cache
    }

    /// Hands the memory of dropped caches and observations back to the system.
    fn release_memory(&self) {}

    /// As measured so far.
    fn pass_cost(&self) -> PassCost {
        PassCost::default()
    }

    /// On a GPU the longest pass takes little more than the shortest, so requests need not ration rows.
    fn is_on_gpu(&self) -> bool {
        false
    }

    /// Whether other requests are waiting for the same passes, so that a spare row is not free.
    fn is_crowded(&self) -> bool {
        false
    }

    /// False once no pass can succeed again.
    fn is_alive(&self) -> bool {
        true
    }
}

/// Tokens that continue a cache.
#[derive(Clone)]
pub struct Pass {
    pub cache: Cache,
    pub tokens: Vec<u32>,
    /// The cache is rolled back to this length first.
    pub position: usize,
    /// How many of the last tokens need a [`Step`].
    pub observed: usize,
    /// Where the reply starts. Attention on earlier positions is not reported.
    pub reply_start: usize,
}

pub struct Passed {
    pub cache: Cache,
    pub steps: Vec<Step>,
}

/// Everything that one position of a pass tells.
pub struct Step {
    /// The distribution of the token that follows.
    pub distribution: Distribution,
    pub observation: Observation,
}

/// One sequence's keys and values, in a form that only its model knows. Clones share memory until they differ.
#[derive(Clone, Default)]
pub struct Cache(Option<Arc<dyn Any + Send + Sync>>);

impl Cache {
    pub fn new(content: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(content)))
    }

    pub fn into_content<T: Any + Send + Sync + Clone + Default>(self) -> T {
        let content = self.0.map(|content| content.downcast().expect("a cache returns to the model that made it"));
        content.map(Arc::unwrap_or_clone).unwrap_or_default()
    }
}
