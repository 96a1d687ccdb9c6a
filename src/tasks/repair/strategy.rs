//! The ways to come by attempts, and their settings.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::spectrum::Spans;
use crate::edit::Case;
use crate::edit::source::LineSpan;
use crate::engine::decode::Sampling;
use crate::search::{Breadth, Exploration, Plan};
use crate::support::error::{Error, Result};

/// A way to repair, such as `branch`, or `resample:temperature=0.6:top-p=0.9` with its settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Strategy {
    pub(crate) kind: Kind,
    temperature: f64,
    top_p: f64,
    breadth: Breadth,
    /// How many candidates are written before any is tested.
    pub(crate) round: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Blind,
    Resample,
    Localized,
    Placebo,
    Branch,
    Calibrated,
    Claims,
    ClaimsPlacebo,
}

/// The evidence by which a strategy picks the span that it rewrites.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Coverage,
    Claims,
}

const NAMES: [(Kind, &str); 8] = [
    (Kind::Blind, "blind"),
    (Kind::Resample, "resample"),
    (Kind::Localized, "localized"),
    (Kind::Placebo, "placebo"),
    (Kind::Branch, "branch"),
    (Kind::Calibrated, "calibrated"),
    (Kind::Claims, "claims"),
    (Kind::ClaimsPlacebo, "claims-placebo"),
];

impl Strategy {
    fn of(kind: Kind) -> Self {
        // From the study's tuning programs: `resample` with the default model, and the others with the 360M.
        let temperature = if kind == Kind::Resample { 1.1 } else { 0.8 };
        let top_p = 0.95;
        Self {
            kind,
            temperature,
            top_p,
            breadth: Breadth::default(),
            round: if kind == Kind::Calibrated { 4 } else { 1 },
        }
    }

    /// The arms of a study by default, with their default settings: every kind but the slow `claims` and its placebo.
    pub fn all() -> Vec<Self> {
        NAMES.into_iter().map(|(kind, _)| Self::of(kind)).filter(|one| one.aim() != Some(Aim::Claims)).collect()
    }

    pub(crate) fn plan(&self, attempts: usize, time: Option<Duration>, seed: u64) -> Plan {
        let exploration = match self.kind {
            Kind::Branch | Kind::Calibrated | Kind::Claims | Kind::ClaimsPlacebo => Exploration::Branch(self.breadth),
            _ => Exploration::Sample(Sampling { temperature: self.temperature, top_p: self.top_p, seed }),
        };
        Plan { exploration, time, round: self.round, ..Plan::of(attempts) }
    }

    pub(crate) fn aim(&self) -> Option<Aim> {
        match self.kind {
            Kind::Localized | Kind::Placebo => Some(Aim::Coverage),
            Kind::Claims | Kind::ClaimsPlacebo => Some(Aim::Claims),
            _ => None,
        }
    }

    /// The one of the two that it rewrites, if it aims at all.
    pub(crate) fn span(&self, spans: Spans) -> Option<LineSpan> {
        let is_placebo = [Kind::Placebo, Kind::ClaimsPlacebo].contains(&self.kind);
        self.aim().and(if is_placebo { spans.placebo } else { Some(spans.suspect) })
    }

    /// What the model is asked about a `failing` case.
    pub(crate) fn case(
        &self,
        failing: &Case,
        function: Option<&str>,
        failure: &str,
        span: Option<LineSpan>,
    ) -> Result<Case> {
        if self.kind == Kind::Blind { failing.afresh(function) } else { failing.with_failure(failure, span) }
    }

    /// Whether `other` writes the same candidates in the same order, and only tests them in another.
    pub(crate) fn is_reordered_by(&self, other: &Self) -> bool {
        (self.kind, other.kind) == (Kind::Branch, Kind::Calibrated) && self.breadth == other.breadth
    }

    /// With every setting spelled out, so that a stored name outlasts a change of the defaults.
    pub(crate) fn full_name(&self) -> String {
        self.named(|_| true)
    }

    fn settings(&self) -> Vec<(&'static str, f64)> {
        let breadth = [
            ("rivals", self.breadth.rivals as f64),
            ("forks", self.breadth.forks as f64),
            ("handicap", self.breadth.handicap),
        ];
        match self.kind {
            Kind::Branch | Kind::Claims | Kind::ClaimsPlacebo => breadth.into(),
            Kind::Calibrated => [&breadth[..], &[("round", self.round as f64)]].concat(),
            _ => vec![("temperature", self.temperature), ("top-p", self.top_p)],
        }
    }

    fn named(&self, is_shown: impl Fn(&(&'static str, f64)) -> bool) -> String {
        let kind = NAMES.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, name)| name);
        self.settings()
            .into_iter()
            .filter(is_shown)
            .fold(kind.into(), |name, (key, value)| format!("{name}:{key}={value}"))
    }

    fn set(&mut self, setting: &str) -> Result<(), String> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let keys: Vec<&str> = self.settings().into_iter().map(|(key, _)| key).collect();
        let real = |most: f64| {
            let number = value.parse().ok().filter(|&number| 0.0 < number && number <= most);
            number.ok_or(format!("`{key}` must be above 0 and at most {most}"))
        };
        let whole = |most: usize| {
            let number = value.parse().ok().filter(|number| (1..=most).contains(number));
            number.ok_or(format!("`{key}` must be a whole number from 1 to {most}"))
        };
        match key {
            _ if !keys.contains(&key) => return Err(format!("its settings are {}, not `{key}`", keys.join(", "))),
            "temperature" => self.temperature = real(5.0)?,
            "top-p" => self.top_p = real(1.0)?,
            "rivals" => self.breadth.rivals = whole(3)?,
            "forks" => self.breadth.forks = whole(8)?,
            "handicap" => self.breadth.handicap = if value.parse() == Ok(0.0) { 0.0 } else { real(25.0)? },
            _ => self.round = whole(64)?,
        }
        Ok(())
    }
}

impl Default for Strategy {
    fn default() -> Self {
        Self::of(Kind::Branch)
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase();
        let refused = |reason: String| Error::Input(format!("`{text}` is not a strategy: {reason}"));
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let unknown = || refused(format!("choose from {}", NAMES.map(|(_, name)| name).join(", ")));
        let mut strategy = Self::of(NAMES.iter().find(|(_, known)| *known == name).ok_or_else(unknown)?.0);
        parts.try_for_each(|setting| strategy.set(setting)).map_err(refused)?;
        Ok(strategy)
    }
}

/// With only the settings that are not the default.
impl fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.named(|setting| !Self::of(self.kind).settings().contains(setting)))
    }
}
