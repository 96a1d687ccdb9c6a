//! What any method answers for one row.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Global,
    /// From 0 here, and from 1 wherever it is shown.
    Cluster(usize),
    Backoff,
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Global => write!(formatter, "global"),
            Self::Cluster(index) => write!(formatter, "cluster {}", index + 1),
            Self::Backoff => write!(formatter, "backoff"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Forecast {
    pub probability: f64,
    pub route: Route,
    /// Why this one deserves less trust than usual.
    pub doubt: Option<&'static str>,
}

impl Forecast {
    pub fn new(probability: f64, route: Route) -> Self {
        Self { probability, route, doubt: None }
    }
}

pub fn probabilities(forecasts: &[Forecast]) -> Vec<f64> {
    forecasts.iter().map(|forecast| forecast.probability).collect()
}

/// Each doubt once, with the number of rows that it concerns.
pub fn doubts(forecasts: &[Forecast]) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    forecasts.iter().filter_map(|forecast| forecast.doubt).for_each(|doubt| *counts.entry(doubt).or_default() += 1);
    counts.into_iter().map(|(doubt, count)| format!("{doubt} ({count} of {} rows)", forecasts.len())).collect()
}
