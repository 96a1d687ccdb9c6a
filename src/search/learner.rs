//! A searcher's track record. A fault in it costs the learning and gives a warning, and never costs the answer.

use crate::calibration::record::{Claim, Identity, RecordPlace, TrackRecord};
use crate::calibration::registry::InService;
use crate::calibration::trace::Trace;
use crate::calibration::{Cutoffs, Judgement};
use crate::support::error::{Error, Result};

/// For whom a case is judged, and what sort of bug it is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Occasion<'a> {
    /// By default, the searcher's.
    pub workload: Option<&'a str>,
    pub is_planted: bool,
}

pub struct Learner {
    record: TrackRecord,
    /// Why the file did not open. The record is then in memory.
    fault: Option<String>,
    workload: String,
    cutoffs: Cutoffs,
}

impl Learner {
    /// `None` where the record is off.
    pub fn new(place: &RecordPlace, workload: &str, cutoffs: Cutoffs) -> Option<Self> {
        let opened = match place {
            RecordPlace::Off => return None,
            RecordPlace::Memory => Ok(TrackRecord::in_memory()),
            RecordPlace::File(path) => TrackRecord::open(path),
        };
        let fault = opened.as_ref().err().map(ToString::to_string);
        Some(Self {
            record: opened.unwrap_or_else(|_| TrackRecord::in_memory()),
            fault,
            workload: workload.into(),
            cutoffs,
        })
    }

    /// For work that would be in vain without it.
    pub fn record(&self) -> Result<&TrackRecord> {
        self.fault.as_ref().map_or(Ok(&self.record), |fault| Err(Error::Input(unusable(fault))))
    }

    pub fn amend(
        &self,
        judgement: &mut Judgement,
        held: &InService,
        workload: Option<&str>,
        trace: &Trace,
        identity: Identity,
    ) -> Result<Option<Claim>> {
        judgement.warnings.extend(self.fault.iter().map(unusable));
        let about = (workload.unwrap_or(&self.workload), trace, identity);
        self.record.amend(judgement, held, about.clone(), self.cutoffs).or_else(|error| {
            judgement.warnings.push(unusable(error));
            TrackRecord::in_memory().amend(judgement, held, about, self.cutoffs)
        })
    }

    /// Returns a warning if the verdicts could not be kept.
    pub fn learn<'a>(&self, verdicts: impl IntoIterator<Item = (&'a Claim, bool)>) -> Option<String> {
        self.record.add(verdicts).err().map(unusable).or(self.fault.as_ref().map(unusable))
    }
}

fn unusable(fault: impl std::fmt::Display) -> String {
    format!("the track record cannot be used: {fault}; see --record and --no-record")
}
