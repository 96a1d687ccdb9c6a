//! Parsers for the kinds of value that several flags take.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;

pub fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("it must be a number from 0 to 1")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds from 0.001 to 1000000")
}

/// A whole number from 1 to `most`.
pub fn within(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}
