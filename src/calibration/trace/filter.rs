//! Choosing among rows, since one store holds every task's and a calibrator serves one.

use std::collections::BTreeSet;

use super::{Trace, Traces, stored_name};
use crate::support::error::{Error, Result};

type Field = fn(&Trace) -> Option<String>;

const FIELDS: [(&str, Field); 8] = [
    ("task", |trace| trace.task.clone()),
    ("model", |trace| Some(trace.provenance.as_ref()?.model.clone())),
    ("revision", |trace| Some(trace.provenance.as_ref()?.revision.clone())),
    ("prompt", |trace| Some(trace.provenance.as_ref()?.prompt.clone())),
    ("origin", |trace| Some(stored_name(trace.provenance.as_ref()?.origin))),
    ("language", |trace| trace.language.clone()),
    ("request", |trace| trace.request.map(stored_name)),
    ("dataset", |trace| trace.dataset.clone()),
];

impl Traces {
    /// Keeps the rows that meet a `condition` such as `task=repair`. An empty value stands for a missing field.
    ///
    /// The fields are `task`, `model`, `revision`, `prompt`, `origin`, `language`, `request` and `dataset`.
    pub fn keep_where(&mut self, condition: &str) -> Result<()> {
        let known = condition.split_once('=').and_then(|(name, value)| {
            FIELDS.iter().find(|(own, _)| *own == name.trim()).map(|(name, field)| (name, field, value.trim()))
        });
        let (name, field, wanted) = known.ok_or_else(|| {
            let names = FIELDS.map(|(name, _)| name).join(", ");
            Error::Input(format!("`{condition}` is not FIELD=VALUE with one of the fields {names}"))
        })?;
        let present: BTreeSet<String> = self.rows.iter().map(|row| field(&row.trace).unwrap_or_default()).collect();
        if !present.contains(wanted) {
            let values = present.iter().filter(|value| !value.is_empty());
            let some: Vec<_> = values.take(10).map(|value| format!("`{value}`")).collect();
            let others = if some.is_empty() { "none".into() } else { some.join(", ") };
            return Err(Error::Input(format!("no row has the {name} `{wanted}`; there is {others}")));
        }
        self.rows.retain(|row| field(&row.trace).unwrap_or_default() == wanted);
        Ok(())
    }
}
