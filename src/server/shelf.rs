//! The calibrators in service. Their files are looked at on each use, so a new one needs no restart.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fs, iter};

use crate::calibration::Calibrator;
use crate::calibration::trace::Trace;
use crate::search::SentenceEmbedder;
use crate::support::error::{Error, Result};

/// Changes whenever a file is rewritten or replaced.
type Stamp = (SystemTime, u64, u64);

pub struct InService {
    pub calibrator: Calibrator,
    /// A digest of its content. A refit keeps the name, and must not inherit the old one's live figures.
    pub version: String,
}

impl InService {
    fn new(calibrator: Calibrator) -> Option<Arc<Self>> {
        Some(Arc::new(Self { version: calibrator.digest(), calibrator }))
    }
}

#[derive(Clone, Default)]
pub struct Slot {
    /// `None` for one that is compiled in or was handed over.
    pub file: Option<String>,
    /// The last one that the file held.
    pub held: Option<Arc<InService>>,
    /// Why the file does not load as it stands.
    pub fault: Option<String>,
    /// The operator chose this very one, rather than its folder.
    is_chosen: bool,
    stamp: Option<Stamp>,
}

pub struct Shelf {
    /// Files, and folders of `.json` files.
    places: Vec<PathBuf>,
    watched: Mutex<BTreeMap<PathBuf, Slot>>,
    fixed: Vec<Slot>,
    offline: bool,
}

impl Shelf {
    pub fn new(places: &[PathBuf], own: Option<&Calibrator>, offline: bool) -> Result<Self> {
        places.iter().try_for_each(|place| place.metadata().map(drop).map_err(|error| Error::file(place, error)))?;
        let slot =
            |one: &Calibrator, is_chosen| Slot { held: InService::new(one.clone()), is_chosen, ..Slot::default() };
        let shipped = Calibrator::shipped().iter().map(|one| slot(one, false));
        let fixed = own.map(|one| slot(one, true)).into_iter().chain(shipped).collect();
        let shelf = Self { places: places.into(), watched: Mutex::default(), fixed, offline };
        shelf.slots();
        Ok(shelf)
    }

    /// In order of preference: files that name their task, then other files, the newest first in each; the rest.
    pub fn slots(&self) -> Vec<Slot> {
        let mut watched = self.watched.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let present: BTreeMap<PathBuf, Stamp> = self.places.iter().flat_map(|place| files_at(place)).collect();
        watched.retain(|path, _| present.contains_key(path));
        for (path, stamp) in present {
            let file = path.file_name().map(|name| name.to_string_lossy().into());
            let is_chosen = self.places.contains(&path);
            let slot = watched.entry(path.clone()).or_insert(Slot { file, is_chosen, ..Slot::default() });
            if slot.stamp.replace(stamp) != Some(stamp) {
                self.load(&path, slot);
            }
        }
        let mut slots: Vec<Slot> = watched.values().cloned().collect();
        let names_task = |slot: &Slot| slot.held.as_ref().is_some_and(|held| held.calibrator.scope().task.is_some());
        slots.sort_by_key(|slot| std::cmp::Reverse((names_task(slot), slot.stamp)));
        // A chosen file stands in for the copy of it that was handed over at the start.
        let is_replaced = slots.iter().any(|slot| slot.is_chosen);
        slots.extend(self.fixed.iter().filter(|slot| !(slot.is_chosen && is_replaced)).cloned());
        slots
    }

    /// The one with this name or version, or else the first that `fits` the trace.
    ///
    /// Where only one of a calibrator and a trace names its model, nothing says that they belong together. That takes a choice.
    pub fn choose(
        &self,
        name: Option<&str>,
        trace: &Trace,
        fits: impl Fn(&Calibrator) -> bool,
    ) -> Result<Option<Arc<InService>>> {
        let is_wanted = |(held, is_chosen): &(Arc<InService>, bool)| match name {
            Some(name) => [held.calibrator.name(), &held.version].contains(&name),
            None => {
                let is_alike = held.calibrator.scope().provenance.is_some() == trace.provenance.is_some();
                (is_alike || *is_chosen) && fits(&held.calibrator)
            }
        };
        let found = self.slots().into_iter().filter_map(|slot| Some((slot.held?, slot.is_chosen))).find(is_wanted);
        if found.is_none() && name.is_some() {
            return Err(Error::Input("no calibrator has that name; GET /v1/calibrators lists them".into()));
        }
        Ok(found.map(|(held, _)| held))
    }

    fn load(&self, path: &Path, slot: &mut Slot) {
        match Calibrator::load(path)
            .and_then(|calibrator| calibrator.prepare(&SentenceEmbedder { offline: self.offline }).map(|()| calibrator))
        {
            Ok(calibrator) => {
                tracing::info!(file = slot.file, name = calibrator.name(), "calibrator loaded");
                slot.held = InService::new(calibrator);
                slot.fault = None;
            }
            Err(error) => {
                tracing::warn!(%error, keeps_the_old_one = slot.held.is_some(), "calibrator not loaded");
                slot.fault = Some(if let Error::File { reason, .. } = error { reason } else { error.to_string() });
            }
        }
    }
}

fn files_at(place: &Path) -> impl Iterator<Item = (PathBuf, Stamp)> {
    let is_listed = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".json") && !name.starts_with('.')
    };
    let within = fs::read_dir(place).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_listed);
    iter::once(place.to_owned()).chain(within).filter_map(|path| {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some((path, (metadata.modified().ok()?, metadata.len(), metadata.ino())))
    })
}
