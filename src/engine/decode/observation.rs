//! What a model notes at each position, for a summary of the reply.

use std::any::Any;
use std::sync::Arc;

/// A position's attention on the reply and its last state, in a form that only its model knows.
pub type Observation = Arc<dyn Any + Send + Sync>;

/// Reads observations as the type that their model made them of.
pub fn observed<T: Any>(observations: &[Observation]) -> Vec<&T> {
    observations.iter().map(|own| own.downcast_ref().expect("an observation returns to its model")).collect()
}
