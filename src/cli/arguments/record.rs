//! Flags about the track record, and those of `record`.

use std::path::{Path, PathBuf};

use calibrev::{RecordPlace, TrackRecord};
use clap::Args;
use clap::builder::BoolishValueParser;

const RECORD: &str = "Track record";

#[derive(Args)]
pub struct RecordArguments {
    /// Whose verdicts correct the confidence [default: the project; in the server, `server`]
    #[arg(long, value_name = "NAME", env = "CALIBREV_WORKLOAD", help_heading = RECORD)]
    pub workload: Option<String>,
    /// The file of verdicts [default: $XDG_STATE_HOME/calibrev/record.db; in the server, STORE.record]
    #[arg(long, value_name = "FILE", env = "CALIBREV_RECORD", help_heading = RECORD)]
    record: Option<PathBuf>,
    /// Neither use nor keep verdicts: a confidence is the calibrator's alone, and has no range
    #[arg(long, env = "CALIBREV_NO_RECORD", value_parser = BoolishValueParser::new(), help_heading = RECORD)]
    no_record: bool,
}

impl RecordArguments {
    pub fn place(&self, default: Option<PathBuf>) -> RecordPlace {
        if self.no_record {
            return RecordPlace::Off;
        }
        self.record.clone().or(default).map_or(RecordPlace::Memory, RecordPlace::File)
    }

    /// For a command that works on `file`, or in `project`.
    pub fn of_project(&self, file: Option<&Path>, project: Option<&Path>) -> (RecordPlace, String) {
        let workload = self.workload.clone().unwrap_or_else(|| calibrev::workload_of(file, project));
        (self.place(TrackRecord::default_path()), workload)
    }
}

#[derive(Args)]
pub struct ShowRecordArguments {
    /// Show every workload
    #[arg(long, env = "CALIBREV_ALL", value_parser = BoolishValueParser::new())]
    pub all: bool,
    /// Forget the workload's verdicts; no variable can ask for this
    #[arg(long, conflicts_with = "all")]
    pub reset: bool,
    /// The project [default: the working folder's repository, or that folder]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    pub project: Option<PathBuf>,
    #[command(flatten)]
    pub record: RecordArguments,
}
