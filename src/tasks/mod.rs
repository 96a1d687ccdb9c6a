//! One module for each thing that a user asks for. None knows how it is called.

pub mod complete;
pub mod import;
mod job;
pub mod localize;
pub mod repair;
pub mod revise;
pub mod run;
pub mod study;
