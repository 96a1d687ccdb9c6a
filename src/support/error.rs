//! Everything that can go wrong, each with its cause in the message.
//!
//! A message's first line is our own. Whatever may quote users' code, such as a server's answer, follows on later lines.

use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message shows what its fields hold")]
pub enum Error {
    /// A file could not be read, understood or written.
    #[error("{}: {reason}", path.display())]
    File { path: PathBuf, reason: String },

    /// One row of a data file is malformed.
    #[error("{}, line {line}: {reason}", path.display())]
    Row { path: PathBuf, line: usize, reason: String },

    /// A file no longer holds the code that was revised.
    #[error("{} changed while the model worked", path.display())]
    Stale { path: PathBuf },

    /// A revision was not saved, since it would harm the file or nothing speaks for it.
    #[error("{0}")]
    Declined(String),

    /// The request cannot be served as it stands.
    #[error("{0}")]
    Input(String),

    /// The prompt and the reply do not fit the model's context together.
    #[error(
        "this needs at least {needed} tokens for the prompt and the reply, and the limit is {limit}; \
         pick a part of the file with --lines A:B or --function"
    )]
    TooLong { needed: usize, limit: usize },

    /// The model ended its reply before writing any code.
    #[error(
        "the model ended its reply at once, without writing any code; to delete lines, take a neighbour into --lines"
    )]
    EmptyReply,

    /// The model could not be found, fetched or loaded.
    #[error("model {name}: {reason}")]
    Model { name: String, reason: String },

    /// The forward pass failed.
    #[error("the engine failed: {0}")]
    Engine(String),

    /// The upstream server gave no usable reply.
    #[error("upstream {url}: {reason}")]
    Upstream { url: String, reason: String },

    /// The upstream server could not be reached, or was too busy to answer. A retry may cure this.
    #[error("upstream {url}: {reason}")]
    Unavailable { url: String, reason: String },

    /// The machine or the network failed us, as with a full disk or a stalled download. A retry may cure this.
    #[error("{0}")]
    Temporary(String),

    /// The request was cancelled or ran out of time.
    #[error("the request was cancelled or ran out of time")]
    Interrupted,

    /// A calibrator was used for something that it was not fitted for.
    #[error("calibrator {name} does not apply: {difference}")]
    Mismatch { name: String, difference: String },

    /// The rows admit no sound calibrator.
    #[error("cannot fit a calibrator: {0}")]
    Fit(String),

    /// Tests or a check command could not be started, so they give no verdict.
    #[error("cannot run the checks: {0}")]
    Check(String),
}

impl Error {
    /// Whether the same call may succeed later, with nothing changed by the caller.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Temporary(_))
    }

    /// The error without anything that it quotes.
    pub(crate) fn without_text(mut self) -> Self {
        if let Self::Input(reason)
        | Self::Check(reason)
        | Self::Temporary(reason)
        | Self::Upstream { reason, .. }
        | Self::Unavailable { reason, .. } = &mut self
        {
            *reason = own_words(reason);
        }
        self
    }

    /// Whether a job may go on. Any other fault would hit its later cases too.
    pub(crate) fn concerns_one_case(&self) -> bool {
        matches!(self, Self::Input(_) | Self::TooLong { .. } | Self::EmptyReply)
    }

    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn row(path: &Path, line: usize, reason: impl ToString) -> Self {
        Self::Row { path: path.into(), line, reason: reason.to_string() }
    }
}

/// A message without anything that it quotes.
pub(crate) fn own_words(message: &str) -> String {
    message.lines().next().unwrap_or_default().trim_end_matches(':').into()
}
