//! The users' own columns that they name as features.

use serde_json::Value;

/// As a table's header is read, so that one name finds the column in any kind of file.
pub fn plain_name(name: &str) -> String {
    name.trim_start_matches('#').trim_matches(['"', ' ']).to_lowercase().replace([' ', '-'], "_")
}

/// `None` for a cell that says that it has no value.
pub fn number(name: &str, json: &str) -> Result<Option<f64>, String> {
    let value: Value = serde_json::from_str(json).unwrap_or_default();
    let text = value.as_str().unwrap_or(json).trim().to_lowercase();
    match (text.as_str(), text.parse::<f64>()) {
        ("" | "nan" | "na" | "<na>" | "none", _) => Ok(None),
        ("true", _) => Ok(Some(1.0)),
        ("false", _) => Ok(Some(0.0)),
        (_, Ok(number)) if number.is_finite() => Ok(Some(number)),
        _ => Err(format!("field `{name}`: {json} is not a finite number")),
    }
}
