//! The responses in a file, which may be spread over lines, listed in an array, or streamed.

use std::path::Path;

use serde_json::Value;

use crate::calibration::trace;
use crate::engine::response;
use crate::support::error::{Error, Result};
use crate::support::files;

/// The fields of which each chunk of an Ollama stream holds a further part.
const GROWING_FIELDS: [&str; 5] = ["/logprobs", "/response", "/thinking", "/message/content", "/message/thinking"];

/// Each response with its line, or `None` for a file of users' own rows.
pub fn find(path: &Path, text: &str) -> Result<Option<Vec<(usize, Value)>>> {
    if text.trim_start().starts_with("data:") {
        return Err(Error::file(path, "this is a stream of events; save whole replies, with `stream` off"));
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut responses: Vec<(usize, Value)> = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let values = match stream.next() {
            Some(Ok(Value::Array(values))) => values,
            Some(Ok(value)) => vec![value],
            Some(Err(error)) if !responses.is_empty() || text.contains("\"logprob\"") => {
                let faulty = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
                return Err(Error::row(path, error.line(), trace::not_finite(faulty).unwrap_or(error.to_string())));
            }
            Some(Err(_)) | None => return Ok(Some(responses).filter(|responses| !responses.is_empty())),
        };
        files::require_few_rows(path, responses.len() + values.len())?;
        for value in values {
            match responses.last_mut() {
                _ if response::is_unknown_response(&value) => {
                    return Err(Error::row(path, line, response::UNKNOWN_SHAPE));
                }
                None if !response::is_response(&value) => return Ok(None),
                _ if !response::is_response(&value) => {
                    return Err(Error::row(path, line, "this is not an engine's reply, as the file's first value is"));
                }
                Some((_, unfinished)) if unfinished["done"] == false => continue_stream(unfinished, value),
                _ => responses.push((line, value)),
            }
        }
    }
}

/// Ollama streams by default: one object for each token, until one says `done`.
fn continue_stream(response: &mut Value, mut chunk: Value) {
    for field in GROWING_FIELDS {
        let Some(mut so_far) = response.pointer_mut(field).map(Value::take) else { continue };
        let (holder, name) = field.rsplit_once('/').expect("a pointer starts with a slash");
        let Some(holder) = chunk.pointer_mut(holder).and_then(Value::as_object_mut) else { continue };
        match (&mut so_far, holder.remove(name)) {
            (Value::Array(so_far), Some(Value::Array(part))) => so_far.extend(part),
            (Value::String(so_far), Some(Value::String(part))) => so_far.push_str(&part),
            (Value::Null, Some(part)) => so_far = part,
            _ => {}
        }
        holder.insert(name.into(), so_far);
    }
    *response = chunk;
}
