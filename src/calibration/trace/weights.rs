//! A column that says how much each row counts.

/// What may stand before `weight`, as statistics packages name the column.
const KINDS: [&str; 20] = [
    "",
    "sample",
    "sampling",
    "row",
    "case",
    "instance",
    "example",
    "obs",
    "observation",
    "record",
    "importance",
    "survey",
    "freq",
    "frequency",
    "prob",
    "probability",
    "ip",
    "f",
    "p",
    "a",
];
const SHORT_NAMES: [&str; 7] = ["w", "wt", "wgt", "wght", "sw", "ipw", "weighting"];
/// Names of columns that may be weights, and as often count tokens or tests.
const COUNTS: [&str; 7] = ["n", "count", "freq", "frequency", "multiplicity", "importance", "occurrence"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Weight,
    /// Such as `count` or `weight_decay`.
    Doubtful,
}

pub fn naming(name: &str) -> Option<Naming> {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let singular = letters.strip_suffix('s').unwrap_or(&letters);
    let kind = ["weight", "wt", "wgt"].iter().find_map(|ending| singular.strip_suffix(ending));
    if SHORT_NAMES.contains(&singular) || kind.is_some_and(|kind| KINDS.contains(&kind)) {
        return Some(Naming::Weight);
    }
    (singular.contains("weight") || COUNTS.contains(&singular)).then_some(Naming::Doubtful)
}

/// A JSON value as a number, even in quotes.
pub fn number(value: &str) -> Option<f64> {
    value.trim_matches('"').trim().parse().ok()
}

/// The weight in the column `name`, which every row of its file must have.
pub fn read(name: &str, value: Option<&str>) -> Result<f64, String> {
    let weight = value.and_then(number).filter(|weight| (0.0..f64::INFINITY).contains(weight));
    weight.ok_or_else(|| {
        let found = value.unwrap_or("nothing");
        format!("field `{name}`: a weight must be a number from 0 up, not {found}; rename the column if it holds none")
    })
}
