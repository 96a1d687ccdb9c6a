//! Decoding with drafts, forced prefixes and sampling, over caches that are cheap to fork. It knows no tensors and no text.

mod allowance;
mod batch;
mod budget;
mod distribution;
mod draft;
mod engine;
mod forward;
mod generation;
mod holding;
mod observation;
mod pace;
mod prefixes;
mod relay;
#[cfg(test)]
pub mod scripted;
mod sequence;
mod session;
mod summary;
#[cfg(test)]
mod tests;
mod usage;

pub use allowance::{Allowance, Footprint};
pub use budget::{Budget, Load};
pub use distribution::{Choice, Distribution, Sampling};
pub use engine::Engine;
pub use forward::{Cache, Forward, Pass, Passed, Step};
pub use generation::{Ending, Generation};
pub use observation::{Observation, observed};
pub use pace::{Pace, PassCost};
pub use relay::{Baton, relay};
pub use sequence::{Decoded, Pick, Sequence};
pub use session::{Decoder, Forecast};
pub use summary::{Seen, Summary};
pub use usage::Usage;
