//! Decoding with drafts, forced prefixes and sampling, over caches that are cheap to fork. It knows no tensors and no text.

mod batch;
mod distribution;
mod draft;
mod forward;
mod interrupt;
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

pub use distribution::{Choice, Distribution, Sampling};
pub use forward::{Cache, Forward, Observation, Pass, Passed, Step, observed};
pub use interrupt::Interrupt;
pub use pace::Pace;
pub use relay::{Baton, relay};
pub use sequence::{Decoded, Pick, Sequence};
pub use session::{Decoder, Ending, Engine, Generation, Usage};
pub use summary::{Seen, Summary};
