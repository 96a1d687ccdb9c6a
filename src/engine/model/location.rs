//! Where a model's files are: in a folder or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::hub::Hub;
use super::manifest::Manifest;
use crate::support::error::{Error, Result};
use crate::support::files;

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
        if name.to_lowercase().ends_with(".gguf") {
            return Err(location.error("no such file; a GGUF file must be downloaded first"));
        }
        if !is_hub_name(name) {
            return Err(location.error("no such folder, and it is not a hub name of the form OWNER/NAME"));
        }
        let revision =
            Manifest::named(name).and_then(|manifest| manifest.pin.as_ref()).map_or("main", |pin| &pin.revision);
        let mut location = Self::on_hub(name, revision, offline, show_progress)?;
        // The cache keeps files in a folder named after their commit. Pin it, so that all files agree.
        let config = location.require("config.json")?;
        if let (Some(hub), Some(commit)) = (&mut location.hub, config.parent().and_then(Path::file_name)) {
            hub.revision = commit.to_string_lossy().into();
        }
        Ok(location)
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
        match &self.hub {
            Some(hub) => hub.find(file),
            None => Ok(Some(Path::new(&self.name).join(file)).filter(|path| path.is_file())),
        }
    }

    pub fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn weights(&self) -> Result<Vec<PathBuf>> {
        if let Some(single) = self.find("model.safetensors")? {
            return Ok(vec![single]);
        }
        let index = self.find("model.safetensors.index.json")?.ok_or_else(|| self.missing("model.safetensors"))?;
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
            Some(_) => format!("no such folder, and the hub has no model of that name with a {file}"),
        })
    }
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}
