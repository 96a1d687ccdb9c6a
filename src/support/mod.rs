//! What any program needs: errors, files, databases, digests, intervals, resumable output and HTML pages.

pub mod bootstrap;
pub mod database;
pub mod error;
pub mod files;
pub mod hash;
pub mod html;
pub mod interrupt;
pub mod journal;
pub mod names;
pub mod warnings;
