//! Which fields of a row are a trace's, and which are the user's own under the same name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Branch, Edit, FORMAT, Labels, Provenance, Request, Status, Trace, columns, labels, weights};
use crate::support::files;

pub const LABELS: [&str; 3] = ["checks_passed", "exact_match", "edit_progress"];

/// The fields of one JSON object in their order, with their values still as text.
pub struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Collector;
        impl<'de> Visitor<'de> for Collector {
            type Value = Fields<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Fields)
            }
        }
        input.deserialize_map(Collector)
    }
}

impl<'a> Fields<'a> {
    fn filled(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.get())).filter(|(_, value)| *value != "null")
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.filled().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    fn format(&self) -> Option<u64> {
        self.get("format")?.parse().ok()
    }

    /// Whether we wrote the row. Each of our writers leaves one of these marks.
    fn is_trace(&self) -> bool {
        let provenance = self.get("provenance");
        let is_marked = provenance.is_some_and(|value| value.starts_with('{'))
            || self.get("imported") == Some("true")
            || (self.opens_as_trace() && self.get("job").is_some());
        provenance.is_some_and(is::<Provenance>) || (self.format().is_some() && is_marked)
    }

    fn opens_as_trace(&self) -> bool {
        self.0.first().is_some_and(|(name, _)| name == "format") && self.get("score").or(self.get("correct")).is_none()
    }

    /// The version, if a later release wrote the row.
    pub fn newer_format(&self) -> Option<u64> {
        self.format().filter(|&version| version > FORMAT.into() && (self.is_trace() || self.opens_as_trace()))
    }

    /// Whether the user built the row after a trace, or trimmed one.
    fn follows_trace(&self) -> bool {
        ["format", "edit", "branch"]
            .iter()
            .any(|name| self.get(name).is_some_and(|value| self.fits(name, value) == Some(true)))
    }

    /// Whether a field of a user's row holds what a trace has under that name. `None` for a name that is no such case.
    fn fits(&self, name: &str, value: &str) -> Option<bool> {
        let is_object = value.starts_with('{');
        let is_list = value.starts_with('[');
        Some(match name {
            "format" => self.format() == Some(FORMAT.into()),
            "status" => is::<Status>(value),
            "request" => is::<Request>(value),
            "branch" => is_object && is::<Branch>(value),
            "edit" => is_object && is::<Edit>(value),
            "labels" => serde_json::from_str::<Fields>(value)
                .is_ok_and(|labels| LABELS.iter().any(|label| labels.get(label).is_some())),
            "task" | "dataset" | "language" | "text" | "diff" | "embedder" => value.starts_with('"'),
            "logprobs" => is_list || self.get("score").is_none(),
            "attention" | "rival_logprobs" => is_list && (self.get("logprobs").is_some() || is::<Vec<f64>>(value)),
            "embedding" => is_list,
            // A number or a word says nothing of its meaning: a `rank` may be a place on a leaderboard.
            "rank" | "candidates" | "prompt_tokens" => self.follows_trace() && is::<usize>(value),
            "temperature" => self.follows_trace() && is::<f64>(value),
            "check" | "check_output" | "job" => self.follows_trace() && value.starts_with('"'),
            _ if LABELS.contains(&name) => self.get("correct").is_none() || labels::is_label(value),
            _ => return None,
        })
    }
}

fn is<T: DeserializeOwned>(value: &str) -> bool {
    serde_json::from_str::<T>(value).is_ok()
}

/// What the fields of one file's rows turn out to be. One `merged` shows that a `status` of `changed` is the user's too.
#[derive(Default)]
pub struct Columns {
    fitting: BTreeSet<String>,
    foreign: BTreeSet<String>,
    /// The columns with a number under a name that may mean a weight.
    weights: BTreeMap<String, weights::Naming>,
    /// The plain names of those that serve as features.
    features: Vec<String>,
}

impl Columns {
    pub fn with_features(features: &[String]) -> Self {
        Self { features: features.into(), ..Self::default() }
    }

    pub fn observe(&mut self, row: &Fields) {
        let is_trace = row.is_trace();
        for (name, value) in row.filled() {
            let names = match row.fits(name, value) {
                Some(_) if is_trace => continue,
                Some(true) => &mut self.fitting,
                // An empty cell says nothing of its column.
                Some(false) if value != "\"\"" => &mut self.foreign,
                Some(false) => continue,
                None => {
                    let naming = weights::naming(name).filter(|_| weights::number(value).is_some());
                    let naming = naming.filter(|_| !self.features.contains(&columns::plain_name(name)));
                    self.weights.extend(naming.map(|naming| (name.to_owned(), naming)));
                    continue;
                }
            };
            if !names.contains(name) {
                names.insert(name.into());
            }
        }
    }

    /// The row, with those of its fields that mean what ours do. In a trace all must, or it is damaged.
    pub fn trace(&self, row: &Fields) -> Result<Trace, String> {
        let is_measured = row.get("logprobs").or(row.get("score")).is_some();
        let is_trace = row.is_trace();
        let is_read = |&(name, value): &(&str, &str)| match name {
            "score" | "correct" | "group" | "custom_id" => true,
            "id" => row.get("custom_id").is_none(),
            // Our failed rows have no measurements. Beside one, `error` is the user's own note.
            "error" => !is_measured && value.starts_with('"') && value != "\"\"",
            "weight" => false,
            _ if is_trace && !LABELS.contains(&name) => {
                name.bytes().all(|byte| byte == b'_' || byte.is_ascii_lowercase())
            }
            _ => !self.foreign.contains(name) && row.fits(name, value) == Some(true),
        };
        let object = |is_wanted: &dyn Fn(&str) -> bool| {
            let kept = row.filled().filter(|(name, _)| is_wanted(name)).filter(is_read);
            format!("{{{}}}", kept.map(|(name, value)| format!("\"{name}\":{value}")).collect::<Vec<_>>().join(","))
        };
        let mut trace: Trace = parse(&object(&|_| true))?;
        for (name, value) in row.filled().filter(|_| !self.features.is_empty()) {
            let name = Some(columns::plain_name(name)).filter(|name| self.features.contains(name));
            let Some(name) = name else { continue };
            trace
                .own_columns
                .get_or_insert_default()
                .extend(columns::number(&name, value)?.map(|number| (name, number)));
        }
        let loose: Labels = parse(&object(&|name| LABELS.contains(&name)))?;
        trace.labels = trace.labels.or(Some(loose).filter(|labels| *labels != Labels::default()));
        if let Some(name) = self.weight()?.filter(|_| trace.is_changed()) {
            // `import` joins files with weights and files without.
            if !is_trace || row.get(name).is_some() {
                trace.weight = Some(weights::read(name, row.get(name))?);
            }
        }
        Ok(trace)
    }

    /// What a user would not expect of how their columns were read.
    pub fn remarks(&self) -> Vec<String> {
        let weights = self.weights.iter().map(|(name, naming)| match naming {
            weights::Naming::Weight => format!("the rows are weighted by `{name}`"),
            weights::Naming::Doubtful => {
                format!("`{name}` is ignored; if it holds the rows' weights, name it `weight`")
            }
        });
        let mixed = self.fitting.intersection(&self.foreign);
        weights
            .chain(mixed.map(|name| format!("`{name}` is ignored, since only some of its values are a trace's")))
            .collect()
    }

    fn weight(&self) -> Result<Option<&str>, String> {
        let mut names = self.weights.iter().filter(|(_, naming)| **naming == weights::Naming::Weight);
        match (names.next(), names.next()) {
            (Some((one, _)), Some((other, _))) => Err(format!("both `{one}` and `{other}` hold weights; keep one")),
            (only, _) => Ok(only.map(|(name, _)| name.as_str())),
        }
    }
}

/// A column in the message would be one of the JSON that we made of the row.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    files::parse_json(json)
        .map_err(|reason| reason.rsplit_once(" at column ").map_or(&*reason, |(cause, _)| cause).into())
}
