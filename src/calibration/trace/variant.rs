//! The names of enums' variants.

use serde::Serialize;

/// A unit variant's name as it stands in our files.
pub(crate) fn stored_name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}
