//! The digest by which a resumed job knows that a row is the one that it would make.

use std::collections::BTreeSet;

use serde_json::json;

use super::cases::JobCase;
use super::options::RunOptions;
use crate::search::{Options, Searcher};
use crate::support::hash;
use crate::verify::Limits;

/// Covers all that decides a row's content, and nothing that only decides its speed.
///
/// A case goes in whole. The settings are taken apart without `..`, so a new one does not compile until it is placed.
/// Unset values are left out, so that a later release with more settings can resume this one's jobs.
pub fn digest(searcher: &Searcher, listed: &JobCase, options: &RunOptions) -> String {
    let JobCase { case, staging, mined, id: _, dataset: _ } = listed;
    // `candidates` has gone into the case. Confinement withholds a label, and never changes one.
    let RunOptions {
        check,
        limits,
        no_text,
        candidates: _,
        confinement: _,
        project: _,
        shard: _,
        parallel: _,
        interrupt: _,
    } = options;
    let Limits { time, memory_bytes, output_bytes } = limits;
    let Options {
        allow_unchanged,
        max_tokens,
        context_tokens,
        // The provenance stands for these.
        model: _,
        chat_template: _,
        upstream: _,
        // Each trace records it, and exact rows serve a fast job.
        arithmetic: _,
        // No trace holds a confidence.
        calibrator: _,
        cutoffs: _,
        record: _,
        workload: _,
        // These decide where and how fast a row is made.
        device: _,
        threads: _,
        draft: _,
        weights_cache: _,
        max_memory_bytes: _,
        offline: _,
        show_progress: _,
    } = searcher.options();
    let settings = json!({
        "model": searcher.heading(case).provenance.map(|used| [used.model, used.revision, used.weights, used.prompt]),
        "allow_unchanged": allow_unchanged,
        "max_tokens": max_tokens,
        "context_tokens": (case.lines.is_some() || staging.takes_own_solution()).then_some(context_tokens),
        "check": check,
        "mined": mined.as_ref().map(|mined| &mined.case),
        "limits": [time.as_secs_f64(), memory_bytes, output_bytes],
        "no_text": no_text,
    });
    let parts = [json!(case), json!(staging), settings];
    let fields = parts.iter().filter_map(|part| part.as_object()).flatten().filter(|(_, value)| !value.is_null());
    hash::digest(fields.map(|(name, value)| format!("{name}={value}")).collect::<BTreeSet<_>>())
}
