//! Where a model's files are: in a folder or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::gguf;
use super::hub::Hub;
use super::manifest::Manifest;
use crate::support::error::{Error, Result};
use crate::support::files;

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

pub struct Location {
    name: String,
    /// `None` for a folder.
    hub: Option<Hub>,
}

#[derive(Deserialize)]
struct ShardIndex {
    weight_map: BTreeMap<String, String>,
}

impl Location {
    pub fn resolve(name: &str, offline: bool, show_progress: bool) -> Result<Self> {
        let location = Self { name: name.into(), hub: None };
        if Path::new(name).is_dir() {
            return Ok(location);
        }
        if !is_hub_name(name) {
            return Err(location.error("no such folder, and it is not a hub name of the form OWNER/NAME"));
        }
        let revision =
            Manifest::named(name).and_then(|manifest| manifest.pin.as_ref()).map_or("main", |pin| &pin.revision);
        let mut location = Self::on_hub(name, revision, offline, show_progress)?;
        location.pin("config.json")?;
        Ok(location)
    }

    /// The GGUF file that `name` stands for, if any. One on the hub, `OWNER/NAME/FILE.gguf`, is fetched with all its parts.
    pub fn gguf_file(name: &str, offline: bool, show_progress: bool) -> Result<Option<PathBuf>> {
        let path = Path::new(name);
        if path.exists() || !name.to_lowercase().ends_with(".gguf") {
            return Ok(path.is_file().then(|| path.into()));
        }
        let on_hub = name.match_indices('/').nth(1).map(|(at, _)| (&name[..at], &name[at + 1..]));
        // Beside a folder that exists, the name is a slip, and nothing for the hub to see.
        let is_remote = |(repository, file): &(&str, &str)| {
            is_hub_name(repository) && file.split('/').all(is_name_part) && !Path::new(repository).exists()
        };
        let Some((repository, file)) = on_hub.filter(is_remote) else {
            let reason = "no such file; one on the hub is named OWNER/NAME/FILE.gguf".into();
            return Err(Error::Model { name: name.into(), reason });
        };
        let mut location = Self::on_hub(repository, "main", offline, show_progress)?;
        let path = location.pin(file)?;
        for part in gguf::part_names(file) {
            location.require(&part)?;
        }
        Ok(Some(path))
    }

    /// Fetches `file` and stays at its commit, so that all files agree. The cache names their folder after it.
    fn pin(&mut self, file: &str) -> Result<PathBuf> {
        let path = self.require(file)?;
        let commit = path.ancestors().nth(file.split('/').count()).and_then(Path::file_name);
        if let (Some(hub), Some(commit)) = (&mut self.hub, commit) {
            hub.revision = commit.to_string_lossy().into();
        }
        Ok(path)
    }

    pub fn on_hub(name: &str, revision: &str, offline: bool, show_progress: bool) -> Result<Self> {
        let hub = Hub::new(name, revision, offline, show_progress)?;
        Ok(Self { name: name.into(), hub: Some(hub) })
    }

    /// The hub's commit, or `None` for a folder.
    pub fn revision(&self) -> Option<&str> {
        self.hub.as_ref().map(|hub| hub.revision.as_str())
    }

    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        self.hub.as_ref().map_or_else(|| Ok(self.at_hand(file)), |hub| hub.find(file))
    }

    /// As [`Self::find`], without a download.
    pub fn at_hand(&self, file: &str) -> Option<PathBuf> {
        match &self.hub {
            Some(hub) => hub.cached(file),
            None => Some(Path::new(&self.name).join(file)).filter(|path| path.is_file()),
        }
    }

    /// They are fetched last, so the small files are then at hand too.
    pub fn has_weights(&self) -> bool {
        [WEIGHTS, SHARD_INDEX].iter().any(|file| self.at_hand(file).is_some())
    }

    pub fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn weights(&self) -> Result<Vec<PathBuf>> {
        if let Some(single) = self.find(WEIGHTS)? {
            return Ok(vec![single]);
        }
        let index = self.find(SHARD_INDEX)?.ok_or_else(|| self.missing(WEIGHTS))?;
        let shards: BTreeSet<String> = files::read_json::<ShardIndex>(&index)?.weight_map.into_values().collect();
        if let Some(stray) = shards.iter().find(|shard| shard.contains('/')) {
            return Err(Error::file(&index, format!("the shard `{stray}` lies outside the model's folder")));
        }
        shards.iter().map(|shard| self.require(shard)).collect()
    }

    pub fn error(&self, reason: impl Into<String>) -> Error {
        Error::Model { name: self.name.clone(), reason: reason.into() }
    }

    fn missing(&self, file: &str) -> Error {
        self.error(match &self.hub {
            None => format!("the folder has no {file}; for a GGUF model, name the file itself"),
            Some(hub) if hub.offline => {
                format!("{file} is not in the cache, and downloads are off (--offline or HF_HUB_OFFLINE)")
            }
            Some(_) if file.ends_with(".gguf") => format!("the hub has no model of that name with a {file}"),
            Some(_) => format!("no such folder, and the hub has no model of that name with a {file}; a GGUF file there is named OWNER/NAME/FILE.gguf"),
        })
    }
}

fn is_hub_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_name_part(owner) && is_name_part(model))
}

fn is_name_part(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}
