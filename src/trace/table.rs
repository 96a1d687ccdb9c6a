//! Users' rows as spreadsheets save them.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
const TEXT_COLUMNS: [&str; 9] =
    ["id", "group", "task", "text", "status", "correct", "checks_passed", "exact_match", "edit_progress"];
const NUMBER_COLUMNS: [&str; 4] = ["score", "logprobs", "attention", "embedding"];

/// Each row below the header as a line of JSON, with its line number, so that one reader checks both forms.
pub fn to_json_lines(path: &Path, text: &str, key_columns: &[&str]) -> Result<Vec<(usize, String)>> {
    let records = |separator: u8| {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        reader.into_records().map_while(Result::ok)
    };
    // The header is the first row to name a key column, and the separator is the one that splits it best.
    let header_with = |separator: u8| {
        let mut rows = records(separator).map(|record| record.iter().map(column_name).collect::<Vec<_>>()).enumerate();
        let (index, names) = rows.find(|(_, names)| names.iter().any(|name| key_columns.contains(&name.as_str())))?;
        Some((separator, index, names))
    };
    let (separator, header_index, columns) = (SEPARATORS.into_iter().rev().filter_map(header_with))
        .max_by_key(|(_, _, columns)| columns.len())
        .ok_or_else(|| {
            Error::file(
                path,
                format!("it is neither JSON Lines nor a table with a `{}` column", key_columns.join("` or `")),
            )
        })?;
    let is_ours = |name: &str| TEXT_COLUMNS.iter().chain(&NUMBER_COLUMNS).any(|ours| *ours == name);
    if let Some(twice) =
        columns.iter().find(|name| is_ours(name) && columns.iter().filter(|other| other == name).count() > 1)
    {
        return Err(Error::file(path, format!("two columns are named `{twice}`")));
    }

    let body: Vec<_> = records(separator).skip(header_index + 1).collect();
    let scores = body.iter().filter_map(|record| record.get(columns.iter().position(|name| name == "score")?));
    let decimal_comma = scores.into_iter().any(has_decimal_comma);
    // A record's position lies before any line ends that the reader skipped to reach it.
    let start_of = |record: &csv::StringRecord| {
        let rest = &text[record.position().map_or(0, |position| position.byte() as usize)..];
        text.len() - rest.trim_start_matches(['\r', '\n']).len()
    };
    let mut lines = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for (index, record) in body.iter().enumerate().filter(|(_, record)| record.iter().any(|cell| !cell.is_empty())) {
        let start = start_of(record);
        line += similar::DiffableStr::tokenize_lines(&text[counted..start]).len();
        counted = start;
        // The reader lets an open quote swallow the rows below it.
        let raw = text[start..body.get(index + 1).map_or(text.len(), start_of)].trim_end();
        if raw.contains(['\r', '\n']) && raw.matches('"').count() % 2 == 1 {
            return Err(Error::row(path, line, "a quote is never closed"));
        }
        let row = to_json(&columns, record, decimal_comma).map_err(|reason| Error::row(path, line, reason))?;
        lines.push((line, row.to_string()));
    }
    Ok(lines)
}

/// Whether a number's comma cannot be the thousands separator, as it could be in `1,234`.
fn has_decimal_comma(number: &str) -> bool {
    let Some((whole, fraction)) = number.trim_start_matches('-').split_once(',') else { return false };
    !number.contains('.') && !fraction.contains(',') && (fraction.len() != 3 || whole.len() > 3 || whole == "0")
}

fn column_name(cell: &str) -> String {
    let name = cell.trim_matches(['"', ' ']).to_lowercase().replace([' ', '-'], "_");
    // As a batch of requests calls it.
    if name == "custom_id" { "id".into() } else { name }
}

fn to_json(columns: &[String], record: &csv::StringRecord, decimal_comma: bool) -> Result<Value, String> {
    if record.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
        return Err(format!(
            "{} cells under a header of {}; quote cells that hold the separator",
            record.len(),
            columns.len()
        ));
    }
    let mut fields = Map::new();
    for (column, cell) in columns.iter().zip(record).filter(|(_, cell)| !cell.is_empty()) {
        let number = |text: &str| {
            let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
            number.ok_or_else(|| format!("field `{column}`: `{text}` is not a finite number"))
        };
        let value = match column.as_str() {
            "score" if decimal_comma => json!(number(&cell.replacen(',', ".", 1))?),
            "score" if cell.contains(',') => {
                return Err(format!(
                    "field `score`: the comma in `{cell}` is ambiguous; write a decimal point and no thousands separator"
                ));
            }
            "score" => json!(number(cell)?),
            "logprobs" | "attention" | "embedding" => {
                let items = cell.split([',', ' ', '[', ']', '\n']).filter(|item| !item.is_empty());
                json!(items.map(number).collect::<Result<Vec<_>, _>>()?)
            }
            "status" => json!(cell.to_lowercase()),
            name if TEXT_COLUMNS.contains(&name) => json!(cell),
            _ => continue,
        };
        fields.insert(column.clone(), value);
    }
    Ok(fields.into())
}
