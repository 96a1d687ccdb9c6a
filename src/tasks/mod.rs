//! One module for each thing that a user asks for. None knows how it is called.

pub mod complete;
pub mod import;
mod job;
pub mod learn;
pub mod localize;
pub mod mine;
pub mod places;
pub mod repair;
pub mod review;
pub mod revise;
pub mod run;
mod sarif;
pub mod scan;
pub mod study;
