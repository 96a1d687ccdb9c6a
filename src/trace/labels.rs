//! The meanings of "correct".

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What a confidence is the probability of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Label {
    /// The `correct` field of your own rows
    Correct,
    /// The tests, or the check command, exit with 0
    ChecksPassed,
    /// Equal to the reference, whitespace aside
    ExactMatch,
    /// Closer to the reference than the input was
    EditProgress,
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&super::stored_name(self))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "truth")]
    pub exact_match: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "truth")]
    pub edit_progress: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "truth")]
    pub checks_passed: Option<bool>,
}

impl Labels {
    pub fn by_reference(_language: &str, input: &str, revision: &str, reference: &str) -> Self {
        let squeeze = |text: &str| text.chars().filter(|&c| !c.is_whitespace() && c != '\u{feff}').collect::<String>();
        let [input, revision, reference] = [input, revision, reference].map(squeeze);
        Self {
            exact_match: Some(revision == reference),
            edit_progress: Some(strsim::levenshtein(&revision, &reference) < strsim::levenshtein(&input, &reference)),
            checks_passed: None,
        }
    }
}

/// A label as programs and spreadsheets write one.
pub(super) fn truth<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    let value = Value::deserialize(input)?;
    match value.as_str().map_or(value.to_string(), |text| text.trim().to_lowercase()).as_str() {
        "null" | "" => Ok(None),
        "true" | "yes" | "1" | "1.0" => Ok(Some(true)),
        "false" | "no" | "0" | "0.0" => Ok(Some(false)),
        _ => Err(serde::de::Error::custom(format!("expected true or false, not {value}"))),
    }
}
