//! Names as users write them.

use serde::Deserialize;

/// An `id` or a `group`, which users write as text or as a number.
pub fn name<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match serde_json::Value::deserialize(input)? {
        serde_json::Value::Null => Ok(None),
        serde_json::Value::String(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        serde_json::Value::Number(number) => Ok(Some(number.to_string())),
        other => Err(serde::de::Error::custom(format!("expected text or a number, not {other}"))),
    }
}
