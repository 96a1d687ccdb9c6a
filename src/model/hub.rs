//! Files of a model on the Hugging Face hub, through the cache that other tools share.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, fs, thread};

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError};
use indicatif::{ProgressBar, ProgressStyle};

const DEFAULT_STALL_SECONDS: u64 = 60;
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
    Done(Result<PathBuf, HFError>),
}

struct Reporter(Sender<Event>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let event = match event {
            DownloadEvent::Start { total_bytes, .. } => Event::Total(*total_bytes),
            DownloadEvent::Progress { files } => Event::Received(files.iter().map(|file| file.bytes_completed).sum()),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => Event::Received(*bytes_completed),
            DownloadEvent::Complete => return,
        };
        self.0.send(event).ok();
    }
}

impl Hub {
    pub fn new(name: &str, revision: &str, offline: bool, show_progress: bool) -> Result<Self, String> {
        let is_set = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        Ok(Self {
            client: HFClient::builder().build_sync().map_err(|error| error.to_string())?,
            name: name.into(),
            revision: revision.into(),
            offline: offline || env::var("HF_HUB_OFFLINE").is_ok_and(is_set),
            show_progress,
        })
    }

    /// The file's place in the cache, after a download if need be. `None` if it is not to be had.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>, String> {
        match self.request(file, None) {
            Ok(cached) => Ok(Some(cached)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(_) if self.offline => Ok(None),
            Err(_) => self.download(file),
        }
    }

    /// Looks in the cache alone, unless there is a `reporter` for a download.
    fn request(&self, file: &str, reporter: Option<Reporter>) -> Result<PathBuf, HFError> {
        let (owner, name) = hf_hub::split_id(&self.name);
        let repository = self.client.model(owner, name);
        let request = repository.download_file().filename(file).revision(&self.revision);
        request.local_files_only(reporter.is_none()).maybe_progress(reporter.map(Progress::new)).send()
    }

    /// hf-hub sets no time-out, so it works on another thread while this one watches for a stall.
    fn download(&self, file: &str) -> Result<Option<PathBuf>, String> {
        let (sender, events) = mpsc::channel();
        let (hub, name) = (self.clone(), file.to_owned());
        thread::spawn(move || {
            loop {
                match hub.request(&name, Some(Reporter(sender.clone()))) {
                    // Another process is fetching this file: wait for it, however long it takes.
                    Err(HFError::CacheLockTimeout { .. }) => {}
                    result => break sender.send(Event::Done(result)).ok(),
                }
            }
        });

        let stall = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
        let stall = stall.unwrap_or(DEFAULT_STALL_SECONDS);
        let bar = if self.show_progress { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let bar = bar.with_style(ProgressStyle::with_template(BAR).expect("the template is valid"));
        bar.set_message(format!("downloading {file}"));
        let result = loop {
            match events.recv_timeout(Duration::from_secs(stall)) {
                Ok(Event::Total(bytes)) => bar.set_length(bytes),
                Ok(Event::Received(bytes)) => bar.set_position(bytes),
                Ok(Event::Done(result)) => break result,
                Err(_) => return Err(format!("the download of {file} stalled for {stall} s; run again to retry")),
            }
        };
        bar.finish_and_clear();
        match result {
            Ok(path) => keep_if_whole(path, file, bar.length().unwrap_or(0)).map(Some),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => Err(
                "no such folder, and the hub has no model of that name that is open to you (a gated one needs HF_TOKEN)".into(),
            ),
            Err(error) if bar.position() > 0 => Err(format!("the download of {file} was cut off ({error}); run again to retry")),
            Err(error) => Err(format!("cannot download {file}: {error}")),
        }
    }
}

/// hf-hub caches whatever body arrives, even a short one or an error page.
fn keep_if_whole(path: PathBuf, file: &str, expected: u64) -> Result<PathBuf, String> {
    let actual = fs::metadata(&path).map_err(|error| error.to_string())?.len();
    if expected == 0 || actual == expected {
        return Ok(path);
    }
    for stale in path.canonicalize().into_iter().chain([path.clone()]) {
        fs::remove_file(stale).ok();
    }
    Err(format!("the download of {file} was cut off at {actual} of {expected} bytes; run again to retry"))
}
