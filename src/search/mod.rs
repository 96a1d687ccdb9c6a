//! The one stream of candidates, which every task draws on.
//!
//! ```text
//! case → prompt → reply → candidate → verdict → confidence → revision
//! ```

mod candidate;
mod embedder;
mod generator;
mod judge;
mod learner;
mod local;
mod objection;
mod options;
mod remote;
pub mod reported;
mod revision;
mod searcher;
mod sieve;
mod stream;
#[cfg(test)]
pub mod testing;
mod token;
mod words;
mod writer;

pub use embedder::SentenceEmbedder;
pub use generator::Generator;
pub use judge::Judged;
pub use learner::Occasion;
pub use options::Options;
pub use remote::needs_local_engine;
pub use revision::Revision;
pub use searcher::Searcher;
pub use sieve::{Exploration, Worth};
pub use stream::{Found, Plan, Reply};
pub use token::{Token, as_printed};
pub use writer::Breadth;
