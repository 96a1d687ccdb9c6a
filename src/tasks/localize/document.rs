//! A document of constraints, in SemLoc's format. The plugin vets each constraint; here only the frame is read.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::support::error::{Error, Result};
use crate::support::files;

const VERSION: &str = "cbfl-ir-0.1";
const MOST_CONSTRAINTS: usize = 500;

/// Claims about what should be true at places in the code, for [`LocalizeOptions`](crate::LocalizeOptions).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Constraints {
    #[serde(default = "version")]
    version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) function_name: Option<String>,
    /// The model's guess. A bad one spoils nothing.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    fault_line: Value,
    /// Our addition: the same guess, as a probability for each line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    line_guesses: Vec<Guess>,
    pub(super) constraints: Vec<Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub line: usize,
    pub probability: f64,
}

fn version() -> String {
    VERSION.into()
}

impl Constraints {
    /// Reads a JSON document. A constraint that is malformed is rejected alone, when it is to be checked.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&files::read_data(path)?)
            .map_err(|reason| Error::file(path, format!("this is not a document of constraints: {reason}")))
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("a document is plain data") + "\n";
        files::write_atomically(path, text.as_bytes())
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if !text.trim_start().starts_with('{') {
            return Err("it must be one JSON object, with a list of `constraints`".into());
        }
        let document: Self = files::parse_json(text)?;
        if !document.version.trim().eq_ignore_ascii_case(VERSION) {
            return Err(format!("its version is `{}`, and only `{VERSION}` is known", document.version));
        }
        if document.constraints.len() > MOST_CONSTRAINTS {
            return Err(format!(
                "it has {} constraints, and the limit is {MOST_CONSTRAINTS}",
                document.constraints.len()
            ));
        }
        if document.line_guesses.iter().any(|guess| !(0.0..=1.0).contains(&guess.probability)) {
            return Err("a probability in `line_guesses` is not from 0 to 1".into());
        }
        Ok(document)
    }

    /// The first of `guesses` is the likeliest.
    pub(super) fn new(function: Option<String>, guesses: Vec<Guess>, constraints: Vec<Value>) -> Self {
        let fault_line = json!(guesses.first().map(|guess| guess.line));
        Self {
            version: version(),
            function_name: function,
            fault_line,
            line_guesses: guesses,
            constraints,
            others: Map::new(),
        }
    }

    pub(super) fn guesses(&self) -> Vec<Guess> {
        let line = self.fault_line.as_u64().or_else(|| self.fault_line.as_str()?.trim().parse().ok());
        let only = line.map(|line| Guess { line: line as usize, probability: 1.0 });
        if self.line_guesses.is_empty() { only.into_iter().collect() } else { self.line_guesses.clone() }
    }

    pub(super) fn id(&self, index: usize) -> String {
        match &self.constraints[index]["id"] {
            Value::String(id) => id.clone(),
            Value::Number(id) => id.to_string(),
            _ => format!("#{}", index + 1),
        }
    }

    /// What the constraint asserts, in one line.
    pub(super) fn claim(&self, index: usize) -> Option<String> {
        let field = |name: &str| self.constraints[index]["spec"][name].as_str();
        let read = || Some(format!("{} is the last value written for {}", field("value_expr")?, field("key_expr")?));
        let claim = field("expr").or(field("require")).map(str::to_owned).or_else(read)?;
        Some(claim.trim().lines().collect::<Vec<_>>().join(" "))
    }

    pub(super) fn intent(&self, index: usize) -> Option<String> {
        self.constraints[index]["intent"].as_str().map(str::to_owned)
    }
}
