//! The meanings of "correct".

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::variant::stored_name;
use super::{distance, indentation};

/// What a confidence is the probability of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(clap::ValueEnum, utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "reviser", value(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Label {
    /// The `correct` field of your own rows
    Correct,
    /// The tests, or the check command, exit with 0
    ChecksPassed,
    /// Equal to the reference, whitespace aside, but for indentation that has a meaning
    ExactMatch,
    /// Closer to the reference than the input was
    EditProgress,
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&stored_name(self))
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
    pub fn by_reference(language: &str, input: &str, revision: &str, reference: &str) -> Self {
        let is_alike = || indentation::structure(language, revision) == indentation::structure(language, reference);
        let squeeze = |text: &str| text.chars().filter(|&letter| indentation::is_visible(letter)).collect::<String>();
        let [input, revision, reference] = [input, revision, reference].map(squeeze);
        Self {
            exact_match: Some(revision == reference && is_alike()),
            edit_progress: distance::is_closer(&revision, &input, &reference),
            checks_passed: None,
        }
    }
}

/// A label as programs and spreadsheets write one.
pub(super) fn truth<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    let value = Value::deserialize(input)?;
    let text = value.as_str().map_or(value.to_string(), |text| text.trim().to_lowercase());
    // In `1,000` the comma could part thousands.
    let number = if text.ends_with(",000") { text.parse() } else { text.replace(',', ".").parse::<f64>() };
    match (text.as_str(), number) {
        ("null" | "" | "nan" | "na" | "<na>" | "none", _) => Ok(None),
        ("true" | "yes" | "np.true_", _) | (_, Ok(1.0)) => Ok(Some(true)),
        ("false" | "no" | "np.false_", _) | (_, Ok(0.0)) => Ok(Some(false)),
        _ => Err(serde::de::Error::custom(format!("expected true or false, not {value}"))),
    }
}

pub(super) fn is_label(json: &str) -> bool {
    truth(&mut serde_json::Deserializer::from_str(json)).is_ok()
}
