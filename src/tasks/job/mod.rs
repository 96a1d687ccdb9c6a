//! What `run` and `study` share: files of cases, their tests, and the digest by which a job knows its own rows.

mod cases;
mod digest;
mod mined;
mod options;
mod staging;
mod tester;

pub use cases::{JobCase, Shard, read};
pub use digest::digest;
pub use mined::{BugSource, MinedCase, MinedRequest, MinedTests};
pub use options::RunOptions;
pub use tester::tester;
