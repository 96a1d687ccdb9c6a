//! A model that llama.cpp has split into several GGUF files. The first holds the metadata.

use std::path::Path;

use regex::Regex;

use super::header::Header;
use crate::support::error::{Error, Result};

/// The names of all parts, given that of any one. Another name stands alone.
pub fn part_names(name: &str) -> Vec<String> {
    let pattern = Regex::new(r"^(.*)-[0-9]{5}-of-([0-9]{5})\.gguf$").expect("the pattern is valid");
    let Some((_, [stem, count])) = pattern.captures(name).map(|found| found.extract()) else {
        return vec![name.into()];
    };
    let numbers = 1..=count.parse::<u32>().expect("five digits are a number").max(1);
    numbers.map(|number| format!("{stem}-{number:05}-of-{count}.gguf")).collect()
}

/// One header for the file at `path` and any other parts beside it.
pub fn read_whole(path: &Path) -> Result<Header> {
    let named = Header::read(path)?;
    let Some(count) = named.metadata.get("split.count").as_u64().filter(|&count| count > 1) else { return Ok(named) };
    let names = part_names(&path.file_name().unwrap_or_default().to_string_lossy());
    if names.len() as u64 != count {
        let reason = format!("it is one part of {count}, whose names must end in -00001-of-{count:05}.gguf and so on");
        return Err(Error::file(path, reason));
    }
    let read_part = |index: usize| {
        let part = path.with_file_name(&names[index]);
        if !part.is_file() {
            return Err(Error::file(
                &part,
                format!("this part of the model is missing; put all {count} in one folder"),
            ));
        }
        let header = Header::read(&part)?;
        if *header.metadata.get("split.no") != index || *header.metadata.get("split.count") != count {
            return Err(Error::file(&part, "it is another part than its name says"));
        }
        Ok(header)
    };
    let mut whole = read_part(0)?;
    for index in 1..names.len() {
        whole.entries.extend(read_part(index)?.entries);
    }
    Ok(whole)
}
