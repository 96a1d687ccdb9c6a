//! Reading and writing users' files.

mod read;
#[cfg(test)]
mod tests;
mod write;

use serde::de::DeserializeOwned;

pub use read::{
    LONGEST_ROW, decode_data, numbered_lines, read_code, read_data, read_diff, read_document, read_json,
    require_few_rows, require_short_row,
};
pub use write::{replace_own, require_named, require_replaceable, write_atomically, write_error};

/// Parses JSON, naming the field at fault.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| {
        // Within a row of JSON Lines the parser's "line 1" would contradict the file's line number.
        let cause = error.inner().to_string().replace(" at line 1 column", " at column");
        match error.path().to_string().as_str() {
            "." | "?" => cause,
            field => format!("field `{field}`: {cause}"),
        }
    })?;
    parser.end().map_err(|_| "more text follows the JSON value")?;
    Ok(value)
}

pub fn json_line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("what we store is plain data") + "\n"
}
