//! A file of labels, joined to imported rows by id.

use std::collections::HashMap;
use std::path::Path;

use crate::calibration::trace::{self, Labels, Row};
use crate::support::error::Result;

/// Gives rows their labels and groups. Returns a warning for labels that no row took.
pub fn join(path: &Path, rows: &mut [Row]) -> Result<Option<String>> {
    let mut by_id = HashMap::new();
    for entry in trace::read_labels(path)? {
        let id = entry.trace.id.clone().ok_or_else(|| entry.error("field `id` is missing"))?;
        if entry.trace.correct.is_none() && entry.trace.labels.unwrap_or_default() == Labels::default() {
            return Err(entry.error("field `correct`: the label is missing"));
        }
        if by_id.contains_key(&id) {
            return Err(entry.error(format!("field `id`: `{id}` is labelled twice")));
        }
        by_id.insert(id, entry.trace);
    }
    for row in rows {
        let id = row.id();
        match by_id.remove(&id) {
            Some(entry) => {
                row.trace.correct = entry.correct;
                row.trace.labels = entry.labels;
                row.trace.weight = entry.weight.or(row.trace.weight);
                row.trace.group = entry.group.or(row.trace.group.take());
            }
            None if row.trace.is_changed() => {
                return Err(row.error(format!("{} has no label for the id `{id}`", path.display())));
            }
            None => {}
        }
    }
    Ok(by_id.keys().min().map(|id| format!("{} labels match no row, such as that of `{id}`", by_id.len())))
}
