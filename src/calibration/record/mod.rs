//! The track record: verdicts, kept by workload, that correct a calibrator's confidences as they come in.

mod belief;
mod claim;
mod correction;
mod file;
mod history;
mod replay;
mod summary;
#[cfg(test)]
mod tests;

use std::env;
use std::path::{Path, PathBuf};

pub use claim::{Claim, Identity, Track, require_workload};
pub use correction::Correction;
pub use file::LATEST_VERDICTS;
pub use replay::replay;
pub use summary::{Tally, TrackSummary};

use super::registry::InService;
use super::trace::Trace;
use super::{Cutoffs, Judgement};
use crate::support::error::Result;
use file::{RecordFile, Repeat};
use history::History;

/// Where a [`Reviser`](crate::Reviser) keeps its verdicts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordPlace {
    /// Nowhere: a confidence is the calibrator's alone, and has no range.
    Off,
    /// For as long as the reviser lives.
    #[default]
    Memory,
    /// In this file, which other processes may use at the same time.
    File(PathBuf),
}

/// Verdicts on past edits, by workload. It holds no code.
pub struct TrackRecord(RecordFile);

impl TrackRecord {
    /// The command line's file, under `$XDG_STATE_HOME/calibrev`. `None` for a user without a home folder.
    pub fn default_path() -> Option<PathBuf> {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        Some(state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("calibrev/record.db"))
    }

    /// Makes the file if there is none.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        RecordFile::open(path.as_ref()).map(Self)
    }

    pub(crate) fn in_memory() -> Self {
        Self(RecordFile::in_memory())
    }

    /// The tracks of one workload, or of all, the last used first.
    pub fn summaries(&self, workload: Option<&str>) -> Result<Vec<TrackSummary>> {
        let summary = |track: Track| self.0.verdicts(&track).map(|verdicts| TrackSummary::new(track, &verdicts));
        self.0.tracks(workload)?.into_iter().map(summary).collect()
    }

    /// Forgets a workload's verdicts, and returns how many there were.
    pub fn reset(&self, workload: &str) -> Result<usize> {
        self.0.reset(workload)
    }

    /// Corrects what `held` made of `trace`. The claim is `None` where that gave no confidence.
    pub(crate) fn amend(
        &self,
        judgement: &mut Judgement,
        held: &InService,
        (workload, trace, identity): (&str, &Trace, Identity),
        cutoffs: Cutoffs,
    ) -> Result<Option<Claim>> {
        let track = Track::new(workload, &held.calibrator, &held.version, trace);
        let verdicts = self.0.verdicts(&track)?;
        let mut history = History::of(&track, &verdicts, Some(&identity));
        let prior = correction::amend(judgement, (&held.calibrator, trace), &mut history, identity.is_planted, cutoffs);
        let Some((prior, stated)) = prior.zip(judgement.confidence) else { return Ok(None) };
        judgement.backing.workload = Some(workload.into());
        judgement.backing.record_state = Some(history::state(&track, &verdicts));
        Ok(Some(Claim {
            track,
            identity,
            prior,
            stated: stated.probability(),
            ceiling: held.calibrator.ceiling(trace),
        }))
    }

    /// What an edit that was judged earlier would get now.
    pub(crate) fn reconsider(&self, claim: &Claim) -> Result<Correction> {
        let Claim { track, identity, prior, ceiling, .. } = claim;
        let mut history = History::of(track, &self.0.verdicts(track)?, Some(identity));
        Ok(Correction::new(*prior, history.estimate(*prior, identity.is_planted).at_most(*ceiling)))
    }

    /// An edit that has a verdict takes the new one.
    pub(crate) fn add<'a>(&self, verdicts: impl IntoIterator<Item = (&'a Claim, bool)>) -> Result<()> {
        self.0.add(verdicts, Repeat::Replaces)
    }

    /// For verdicts of unknown age: an edit that has one keeps it.
    pub(crate) fn add_missing<'a>(&self, verdicts: impl IntoIterator<Item = (&'a Claim, bool)>) -> Result<()> {
        self.0.add(verdicts, Repeat::IsDropped)
    }

    /// Whether the workload was reset at or after `time`, in seconds since 1970.
    pub(crate) fn was_reset_since(&self, workload: &str, time: i64) -> Result<bool> {
        Ok(self.0.last_reset(workload)? >= Some(time))
    }

    /// Whether [`TrackRecord::mark_tried`] has had this name since the workload's last reset.
    pub(crate) fn has_tried(&self, workload: &str, name: &str) -> Result<bool> {
        self.0.has_tried(workload, name)
    }

    pub(crate) fn mark_tried(&self, workload: &str, name: &str) -> Result<()> {
        self.0.mark_tried(workload, name)
    }
}
