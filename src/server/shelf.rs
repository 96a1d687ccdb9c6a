//! The calibrators in service. Their files are looked at on each use, so a new one needs no restart.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fs, iter};

use crate::calibrate::Calibrator;
use crate::error::{Error, Result};

/// Changes whenever a file is rewritten or replaced.
type Stamp = (SystemTime, u64, u64);

#[derive(Clone)]
pub struct Slot {
    /// `None` for one that is compiled in or was handed over.
    pub file: Option<String>,
    /// The last one that the file held.
    pub calibrator: Option<Arc<Calibrator>>,
    /// Why the file does not load as it stands.
    pub fault: Option<String>,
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
            |one: &Calibrator| Slot { file: None, calibrator: Some(one.clone().into()), fault: None, stamp: None };
        let fixed = own.into_iter().chain(Calibrator::shipped()).map(slot).collect();
        let shelf = Self { places: places.into(), watched: Mutex::default(), fixed, offline };
        shelf.slots();
        Ok(shelf)
    }

    /// In order of preference: files that name their model and task, the newest first; other files; the rest.
    pub fn slots(&self) -> Vec<Slot> {
        let mut watched = self.watched.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let present: BTreeMap<PathBuf, Stamp> = self.places.iter().flat_map(|place| files_at(place)).collect();
        watched.retain(|path, _| present.contains_key(path));
        for (path, stamp) in present {
            let file = path.file_name().map(|name| name.to_string_lossy().into());
            let slot = watched.entry(path.clone()).or_insert(Slot { file, calibrator: None, fault: None, stamp: None });
            if slot.stamp.replace(stamp) != Some(stamp) {
                self.load(&path, slot);
            }
        }
        let mut slots: Vec<Slot> = watched.values().cloned().collect();
        let precedence = |slot: &Slot| {
            let scope = slot.calibrator.as_ref().map(|calibrator| calibrator.scope());
            (scope.map(|scope| (scope.provenance.is_some(), scope.task.is_some())), slot.stamp)
        };
        slots.sort_by_key(|slot| std::cmp::Reverse(precedence(slot)));
        [slots, self.fixed.clone()].concat()
    }

    /// The one with this `name`, or without a name the first that `fits`. It is told whether it comes from a file.
    pub fn choose(
        &self,
        name: Option<&str>,
        fits: impl Fn(&Calibrator, bool) -> bool,
    ) -> Result<Option<Arc<Calibrator>>> {
        let mut all = self.slots().into_iter().filter_map(|slot| Some((slot.calibrator?, slot.file.is_some())));
        let Some(name) = name else { return Ok(all.find(|(one, is_file)| fits(one, *is_file)).map(|(one, _)| one)) };
        let unknown = || Error::Input("no calibrator has that name; GET /v1/calibrators lists them".into());
        all.map(|(one, _)| one).find(|one| one.name() == name).map(Some).ok_or_else(unknown)
    }

    fn load(&self, path: &Path, slot: &mut Slot) {
        match Calibrator::load(path).and_then(|calibrator| calibrator.prepare(self.offline).map(|()| calibrator)) {
            Ok(calibrator) => {
                tracing::info!(file = slot.file, name = calibrator.name(), "calibrator loaded");
                (slot.calibrator, slot.fault) = (Some(calibrator.into()), None);
            }
            Err(error) => {
                tracing::warn!(%error, keeps_the_old_one = slot.calibrator.is_some(), "calibrator not loaded");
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
