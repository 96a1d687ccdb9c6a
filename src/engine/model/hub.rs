//! Files of a model on the Hugging Face hub, through the cache that other tools share.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError};
use indicatif::{ProgressBar, ProgressStyle};

use crate::support::error::{Error, Result};
use crate::support::files;

const DEFAULT_STALL_SECONDS: u64 = 60;
/// Xet counts bytes only once a block of up to 64 MB is whole, and it fetches several at once.
const DEFAULT_XET_STALL_SECONDS: u64 = 300;
const BAR: &str = "{msg} {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";

#[derive(Clone)]
pub struct Hub {
    client: HFClientSync,
    name: String,
    /// A commit, or `main` until the first file has told which commit that is.
    pub revision: String,
    /// hf-hub does not read `HF_HUB_OFFLINE` itself.
    pub offline: bool,
    show_progress: bool,
}

enum Event {
    Total(u64),
    Received(u64),
    /// Xet reports ten times a second, whether or not anything has arrived.
    ReceivedByXet(u64),
    Done(Result<PathBuf, HFError>),
}

struct Reporter(Sender<Event>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let event = match event {
            DownloadEvent::Start { total_bytes, .. } => Event::Total(*total_bytes),
            DownloadEvent::Progress { files } => Event::Received(files.iter().map(|file| file.bytes_completed).sum()),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => Event::ReceivedByXet(*bytes_completed),
            DownloadEvent::Complete => return,
        };
        self.0.send(event).ok();
    }
}

impl Hub {
    pub fn new(name: &str, revision: &str, offline: bool, show_progress: bool) -> Result<Self> {
        let is_set = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        Ok(Self {
            client: HFClient::builder()
                .build_sync()
                .map_err(|error| Error::Model { name: name.into(), reason: error.to_string() })?,
            name: name.into(),
            revision: revision.into(),
            offline: offline || env::var("HF_HUB_OFFLINE").is_ok_and(is_set),
            show_progress,
        })
    }

    /// The file's place in the cache, after a download if need be. `None` if it is not to be had.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match self.request(file, None) {
            Ok(cached) => Ok(Some(cached)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(_) if self.offline => Ok(None),
            Err(_) => self.download(file),
        }
    }

    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        self.request(file, None).ok()
    }

    /// Looks in the cache alone, unless there is a `reporter` for a download.
    fn request(&self, file: &str, reporter: Option<Reporter>) -> Result<PathBuf, HFError> {
        let (owner, name) = hf_hub::split_id(&self.name);
        let repository = self.client.model(owner, name);
        let request = repository.download_file().filename(file).revision(&self.revision);
        request.local_files_only(reporter.is_none()).maybe_progress(reporter.map(Progress::new)).send()
    }

    /// hf-hub sets no time-out, so it works on another thread while this one watches for a stall.
    fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        let (sender, events) = mpsc::channel();
        let hub = self.clone();
        let name = file.to_owned();
        thread::spawn(move || {
            loop {
                match hub.request(&name, Some(Reporter(sender.clone()))) {
                    // Another process is fetching this file: wait for it, however long it takes.
                    Err(HFError::CacheLockTimeout { .. }) => {}
                    result => break sender.send(Event::Done(result)).ok(),
                }
            }
        });

        let bar = if self.show_progress { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let bar = bar.with_style(ProgressStyle::with_template(BAR).expect("the template is valid"));
        bar.set_message(format!("downloading {file}"));
        let watched = watch(&events, &bar);
        let received = bar.position();
        bar.finish_and_clear();
        let result = watched.map_err(|seconds| {
            self.temporary(format!("the download of {file} stalled for {seconds} s (HF_HUB_DOWNLOAD_TIMEOUT)"))
        })?;
        match result {
            Ok(path) => self.keep_if_whole(path, file, bar.length().unwrap_or(0)).map(Some),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => Err(self.error(
                "no such folder, and the hub has no model of that name that is open to you (a gated one needs HF_TOKEN)".into(),
            )),
            Err(HFError::Io(error)) => Err(files::write_error(Path::new(&format!("the hub's cache of {}", self.name)), error)),
            Err(error) if received > 0 => Err(self.temporary(format!("the download of {file} was cut off ({error})"))),
            Err(error) if may_pass(&error) => Err(self.temporary(format!("cannot download {file}: {error}"))),
            Err(error) => Err(self.error(format!("cannot download {file}: {error}"))),
        }
    }

    /// hf-hub caches whatever body arrives, even a short one or an error page.
    fn keep_if_whole(&self, path: PathBuf, file: &str, expected: u64) -> Result<PathBuf> {
        let actual = fs::metadata(&path).map_err(|error| Error::file(&path, error))?.len();
        if expected == 0 || actual == expected {
            return Ok(path);
        }
        for stale in path.canonicalize().into_iter().chain([path.clone()]) {
            fs::remove_file(stale).ok();
        }
        Err(self.temporary(format!("the download of {file} was cut off at {actual} of {expected} bytes")))
    }

    fn error(&self, reason: String) -> Error {
        Error::Model { name: self.name.clone(), reason }
    }

    fn temporary(&self, reason: String) -> Error {
        Error::Temporary(format!("{}; run again to retry", self.error(reason)))
    }
}

/// The download's result, or the seconds for which no byte has arrived.
fn watch(events: &Receiver<Event>, bar: &ProgressBar) -> Result<Result<PathBuf, HFError>, u64> {
    let chosen = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    let mut usual = DEFAULT_STALL_SECONDS;
    let mut last_advance = Instant::now();
    loop {
        let stall = chosen.unwrap_or(usual);
        let patience = Duration::from_secs(stall).checked_sub(last_advance.elapsed()).ok_or(stall)?;
        let received = match events.recv_timeout(patience).map_err(|_| stall)? {
            // It comes again with each wait for another process's lock.
            Event::Total(bytes) => {
                bar.set_length(bytes);
                last_advance = Instant::now();
                continue;
            }
            Event::Received(bytes) => bytes,
            Event::ReceivedByXet(bytes) => {
                usual = DEFAULT_XET_STALL_SECONDS;
                bytes
            }
            Event::Done(result) => return Ok(result),
        };
        if received > bar.position() {
            bar.set_position(received);
            last_advance = Instant::now();
        }
    }
}

/// Whether the network or the hub is at fault, and not the request.
fn may_pass(error: &HFError) -> bool {
    match error {
        HFError::Request { source, .. } => !source.is_builder() && !source.is_redirect(),
        HFError::Http { context } => context.status.is_server_error() || context.status.as_u16() == 408,
        HFError::RateLimited { .. } | HFError::Xet { .. } => true,
        _ => false,
    }
}
