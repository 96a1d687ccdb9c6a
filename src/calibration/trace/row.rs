//! A trace with the place that it was read from.

use std::path::Path;
use std::sync::Arc;

use super::{Label, Trace};
use crate::support::error::Error;

pub(crate) struct Row {
    pub trace: Trace,
    /// Among its file's rows, from 1. Unlike the line, it does not depend on titles or empty lines.
    pub ordinal: usize,
    /// Callers label a store's rows as they please, so one without the label in question is left out, and is no fault.
    pub may_lack_label: bool,
    /// What a user should know of how its file was read.
    pub remarks: Arc<[String]>,
    pub path: Arc<Path>,
    pub(super) line: usize,
}

impl Row {
    pub fn new(trace: Trace, ordinal: usize, path: Arc<Path>, line: usize) -> Self {
        Self { trace, ordinal, may_lack_label: false, remarks: Arc::default(), path, line }
    }

    /// Its own id, or else its place in its file.
    pub fn id(&self) -> String {
        self.trace.id.clone().unwrap_or_else(|| self.ordinal.to_string())
    }

    /// In a store, a caller's own `correct` stands in for any other label.
    pub fn outcome(&self, label: Label) -> Option<bool> {
        self.trace.label(label).or(self.trace.correct.filter(|_| self.may_lack_label))
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::row(&self.path, self.line, reason)
    }
}
