//! An attempt at a bug: what the model is told, and the loop that tests what it writes.

pub mod bug;
pub mod evasion;
pub mod failure;
pub mod search;
#[cfg(test)]
mod tests;
