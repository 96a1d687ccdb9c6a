//! Decoding with drafts, forced prefixes and sampling, over caches that are cheap to fork. It knows no tensors and no text.

mod batch;
mod distribution;
mod draft;
mod embedding;
mod forward;
mod interrupt;
mod prefixes;
mod rollout;
#[cfg(test)]
pub mod scripted;
mod sequence;
mod session;
#[cfg(test)]
mod tests;

pub use batch::Batcher;
pub use distribution::{Choice, Distribution, Sampling};
pub use forward::{Cache, Forward, Pass, Passed, Step};
pub use interrupt::Interrupt;
pub use sequence::{Decoded, Pick, Sequence};
pub use session::{Decoder, Ending, Engine, Generation, Usage};
