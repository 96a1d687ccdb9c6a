//! The server's counters. They hold nothing that a caller wrote.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::failure::Failure;
use crate::engine::decode::Usage;

pub type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub requests: Family<Labels, Counter>,
    pub seconds: Family<Labels, Histogram>,
    pub jobs: Family<Labels, Counter>,
    pub tokens: Family<Labels, Counter>,
    pub store_failures: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, jobs, tokens, store_failures) = Default::default();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.004, 2.5, 13));
        Self { requests, seconds: Family::new_with_constructor(histogram), jobs, tokens, store_failures }
    }

    pub fn record_job(&self, result: &Result<Usage, Failure>, hung_up: bool, waited: Duration, time: Duration) {
        let outcome =
            result.as_ref().map_or_else(|failure| if hung_up { "cancelled" } else { failure.error.code }, |_| "done");
        self.jobs.get_or_create(&vec![("outcome", outcome.into())]).inc();
        let Usage { prompt_tokens, cached_tokens, output_tokens, drafted_tokens, accepted_tokens, passes } =
            result.as_ref().copied().unwrap_or_default();
        let kinds = ["prompt", "cached", "output", "drafted", "accepted"];
        for (kind, count) in
            kinds.into_iter().zip([prompt_tokens, cached_tokens, output_tokens, drafted_tokens, accepted_tokens])
        {
            self.tokens.get_or_create(&vec![("kind", kind.into())]).inc_by(count as u64);
        }
        let waited_ms = waited.as_millis() as u64;
        let ms = time.as_millis() as u64;
        tracing::info!(outcome, waited_ms, ms, prompt_tokens, cached_tokens, output_tokens, passes, "job");
    }
}
