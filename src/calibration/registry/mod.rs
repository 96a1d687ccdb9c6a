//! Every calibrator that may judge, each held in one place, and the one rule by which a row gets its own.
//!
//! Files are looked at on each use, so a new one needs no restart.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use super::calibrator::POOLED;
use super::trace::Trace;
use super::{Calibrator, Embedder};
use crate::support::error::{Error, Result};

/// A fit on fewer rows is too rough to displace another unasked.
const FEWEST_ROWS: usize = 100;
/// A file may fail to load for a passing reason, such as a lack of descriptors.
const RETRY_AFTER: Duration = Duration::from_secs(1);
const SHOWN_VERSION: usize = 8;

static SHIPPED: LazyLock<Vec<Slot>> =
    LazyLock::new(|| Calibrator::shipped().iter().map(|one| Slot::holding(one.clone())).collect());

/// Changes whenever a file is rewritten or replaced.
type Stamp = (SystemTime, u64, u64);

pub struct InService {
    /// Its name is a shipped one's only if it is that one.
    pub calibrator: Calibrator,
    /// A digest of its content. A refit keeps the name, and must not inherit the old one's live figures.
    pub version: String,
    /// As its file has it.
    stored_name: String,
}

impl InService {
    fn new(mut calibrator: Calibrator) -> Self {
        let version = calibrator.digest();
        let stored_name = calibrator.name().to_owned();
        if Calibrator::shipped_as(&stored_name).is_some_and(|shipped| shipped.digest() != version) {
            calibrator.0.name = with_version(&stored_name, &version);
        }
        Self { calibrator, version, stored_name }
    }

    /// Tells it from another of the same name.
    fn full_name(&self) -> String {
        with_version(&self.stored_name, &self.version)
    }

    fn answers_to(&self, name: &str) -> bool {
        let label = self.calibrator.cross_validation().label;
        [&self.stored_name, &self.full_name(), &self.version].map(String::as_str).contains(&name)
            || self.stored_name == format!("{name}-{label}")
    }

    fn rows(&self) -> usize {
        self.calibrator.cross_validation().n
    }
}

fn with_version(name: &str, version: &str) -> String {
    format!("{name}@{}", &version[..SHOWN_VERSION])
}

#[derive(Clone, Default)]
pub struct Slot {
    /// `None` for one that is compiled in or was handed over.
    pub file: Option<String>,
    /// The last one that the file held.
    pub held: Option<Arc<InService>>,
    /// Why the file does not load as it stands.
    pub fault: Option<String>,
    /// The user chose this very one, rather than its folder.
    is_chosen: bool,
    stamp: Option<Stamp>,
    last_try: Option<Instant>,
}

impl Slot {
    fn holding(calibrator: Calibrator) -> Self {
        Self { held: Some(Arc::new(InService::new(calibrator))), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Wanted<'a> {
    /// The one that the user chose, whether or not it fits. Without a choice, the first that fits.
    #[default]
    Chosen,
    FirstThatFits,
    /// By its name or its version, whether or not it fits.
    Named(&'a str),
    None,
}

#[derive(Default)]
pub struct Choice {
    pub used: Option<Arc<InService>>,
    /// A warning, where one that fits and came first is not used.
    pub passed_over: Option<String>,
}

pub struct Registry {
    /// The chosen calibrator, unless a file holds it.
    handed_over: Option<Slot>,
    folders: Vec<PathBuf>,
    files: Mutex<BTreeMap<PathBuf, Slot>>,
    is_watching: bool,
    embedder: Arc<dyn Embedder>,
}

impl Registry {
    pub fn new(chosen: Option<Calibrator>, embedder: Arc<dyn Embedder>) -> Self {
        let handed_over = chosen.map(|chosen| Slot { is_chosen: true, ..Slot::holding(chosen) });
        Self { handed_over, folders: Vec::new(), files: Mutex::default(), is_watching: false, embedder }
    }

    /// Adds files, and folders of `.json` files. A file is a choice, and takes over from one that was handed over.
    pub fn watch(&mut self, places: &[PathBuf]) -> Result<()> {
        self.is_watching = true;
        for place in places {
            if place.metadata().map_err(|error| Error::file(place, error))?.is_dir() {
                self.folders.push(place.clone());
            } else {
                let slot =
                    Slot { file: file_name(place), is_chosen: true, ..self.handed_over.take().unwrap_or_default() };
                self.files.get_mut().expect("no holder panics").insert(place.clone(), slot);
            }
        }
        self.slots();
        Ok(())
    }

    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    pub fn embedder(&self) -> &dyn Embedder {
        &*self.embedder
    }

    /// In order of preference: files that name their task, then other files, the newest first in each; the rest.
    pub fn slots(&self) -> Vec<Slot> {
        let mut files = self.files.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        for folder in &self.folders {
            // A folder that cannot be listed just now has not lost its files.
            let Ok(listed) = calibrator_files(folder) else { continue };
            files.retain(|path, slot| slot.is_chosen || path.parent() != Some(folder) || listed.contains(path));
            for path in listed {
                let file = file_name(&path);
                files.entry(path).or_insert(Slot { file, ..Slot::default() });
            }
        }
        files.iter_mut().for_each(|(path, slot)| self.refresh(path, slot));
        let mut slots: Vec<Slot> = files.values().cloned().collect();
        let names_task = |slot: &Slot| slot.held.as_ref().is_some_and(|held| held.calibrator.scope().task.is_some());
        slots.sort_by_key(|slot| std::cmp::Reverse((names_task(slot), slot.stamp)));
        slots.extend(self.handed_over.iter().chain(&*SHIPPED).cloned());
        slots
    }

    /// The users' own columns that any of them reads.
    pub fn columns(&self) -> Vec<String> {
        self.slots().iter().flat_map(|slot| &slot.held).flat_map(|held| held.calibrator.columns()).collect()
    }

    pub fn choose(&self, wanted: Wanted, trace: &Trace, fits: impl Fn(&Calibrator) -> bool) -> Result<Choice> {
        let in_service: Vec<_> =
            self.slots().into_iter().filter_map(|slot| Some((slot.held?, slot.is_chosen))).collect();
        let using = |held: &Arc<InService>| Choice { used: Some(held.clone()), passed_over: None };
        match (wanted, in_service.iter().find(|(_, is_chosen)| *is_chosen)) {
            (Wanted::None, _) => Ok(Choice::default()),
            (Wanted::Chosen, Some((chosen, _))) => Ok(using(chosen)),
            (Wanted::Named(name), _) => {
                let named: Vec<_> = in_service.iter().filter(|(held, _)| held.answers_to(name)).collect();
                let unknown = || Error::Input("no calibrator has that name; GET /v1/calibrators lists them".into());
                let (first, _) = named.first().ok_or_else(unknown)?;
                // Refits share a name, so a name alone does not ask for a rough one.
                let fitting = named.iter().copied().filter(|(held, _)| fits(&held.calibrator));
                Ok(first_sound(fitting).unwrap_or_else(|| using(first)))
            }
            (Wanted::Chosen | Wanted::FirstThatFits, _) => Ok(first_that_fits(&in_service, trace, fits)),
        }
    }

    fn refresh(&self, path: &Path, slot: &mut Slot) {
        let stamp = path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len(), file.ino())));
        let is_due = slot.last_try.is_none_or(|last| slot.fault.is_some() && last.elapsed() >= RETRY_AFTER);
        let has_changed = if stamp.is_some() { stamp != slot.stamp } else { slot.fault.is_none() };
        if !has_changed && !is_due {
            return;
        }
        slot.stamp = stamp.or(slot.stamp);
        slot.last_try = Some(Instant::now());
        match Calibrator::load(path).and_then(|calibrator| calibrator.prepare(self.embedder()).map(|()| calibrator)) {
            Ok(calibrator) => {
                tracing::info!(file = slot.file, name = calibrator.name(), "calibrator loaded");
                slot.held = Some(Arc::new(InService::new(calibrator)));
                slot.fault = None;
            }
            Err(error) => {
                let fault =
                    Some(if let Error::File { reason, .. } = &error { reason.clone() } else { error.to_string() });
                if fault != slot.fault {
                    tracing::warn!(%error, keeps_the_old_one = slot.held.is_some(), "calibrator not loaded");
                }
                slot.fault = fault;
            }
        }
    }
}

impl Calibrator {
    /// The one in this file, or else the first shipped one of this name, with or without the label at its end.
    ///
    /// If a file holds another calibrator under a shipped one's name, that name gains `@` and its version.
    pub fn named(name: impl AsRef<Path>) -> Result<Self> {
        let name = name.as_ref();
        if name.exists() || name == "-" {
            return Ok(InService::new(Self::load(name)?).calibrator);
        }
        let unknown = || Error::file(name, "No such file, and `calibrev calibrators` lists no such name");
        Self::shipped_as(&name.to_string_lossy()).cloned().ok_or_else(unknown)
    }
}

/// The prior for a trace whose model has no calibrator, if one ships for its task and origin.
pub fn pooled_prior(trace: &Trace) -> Option<Arc<InService>> {
    let origin = if trace.is_supplied() { "supplied-" } else { "" };
    let name = format!("{POOLED}{origin}{}", trace.provenance.as_ref().and(trace.task.as_ref())?);
    let mut shipped = SHIPPED.iter().filter_map(|slot| slot.held.clone());
    shipped.find(|held| held.answers_to(&name) && held.calibrator.check(trace).is_ok())
}

/// The tasks for which a shipped calibrator would judge such a trace.
pub fn shipped_tasks(trace: &Trace) -> Vec<&'static str> {
    let any_task = Trace { task: None, ..trace.clone() };
    let fitting = Calibrator::shipped().iter().filter(|one| !one.is_pooled() && one.check(&any_task).is_ok());
    let mut tasks: Vec<_> = fitting.filter_map(|calibrator| calibrator.scope().task.as_deref()).collect();
    tasks.dedup();
    tasks
}

/// Where only one of a calibrator and a trace names its model, nothing says that they belong together. That takes a choice.
fn first_that_fits(in_service: &[(Arc<InService>, bool)], trace: &Trace, fits: impl Fn(&Calibrator) -> bool) -> Choice {
    let is_alike = |held: &InService| held.calibrator.scope().provenance.is_some() == trace.provenance.is_some();
    let mut fitting: Vec<_> = in_service
        .iter()
        .filter(|(held, is_chosen)| *is_chosen || (is_alike(held) && !held.calibrator.is_pooled()))
        .filter(|(held, _)| fits(&held.calibrator))
        .collect();
    if trace.task.is_none() {
        fitting.sort_by_key(|(held, _)| held.calibrator.scope().task.is_some());
    }
    first_sound(fitting.into_iter()).unwrap_or_default()
}

/// The first, unless it is rough and a later one is not.
fn first_sound<'a>(mut fitting: impl Iterator<Item = &'a (Arc<InService>, bool)>) -> Option<Choice> {
    let (first, is_chosen) = fitting.next()?;
    let is_rough = !is_chosen && first.rows() < FEWEST_ROWS;
    Some(match fitting.find(|(other, _)| is_rough && other.rows() >= FEWEST_ROWS) {
        None => Choice { used: Some(first.clone()), passed_over: None },
        Some((sounder, _)) => Choice {
            used: Some(sounder.clone()),
            passed_over: Some(format!(
                "the calibrator {rough} was fitted on only {} rows, so it does not displace {}; to use it, ask for `{rough}`",
                first.rows(),
                sounder.full_name(),
                rough = first.full_name(),
            )),
        },
    })
}

fn calibrator_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_listed = |path: &PathBuf| {
        let name = file_name(path).unwrap_or_default().to_lowercase();
        name.ends_with(".json") && !name.starts_with('.') && path.is_file()
    };
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => Ok(entries?.flatten().map(|entry| entry.path()).filter(is_listed).collect()),
    }
}

fn file_name(path: &Path) -> Option<String> {
    path.file_name().map(|name| name.to_string_lossy().into())
}
