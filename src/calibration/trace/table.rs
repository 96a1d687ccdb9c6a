//! Users' rows as spreadsheets, pandas and numpy save them.

use std::path::Path;

use csv::StringRecord;
use serde_json::{Map, Value, json};

use super::{columns, weights};
use crate::support::error::{Error, Result};
use crate::support::files;

const SEPARATORS: [u8; 4] = *b",;\t|";
const TEXT_COLUMNS: [&str; 9] =
    ["id", "group", "task", "text", "status", "correct", "checks_passed", "exact_match", "edit_progress"];
const NUMBER_COLUMNS: [&str; 4] = ["score", "logprobs", "attention", "embedding"];
/// The header is among this many rows, and within `OPENING_BYTES`.
const OPENING_ROWS: usize = 1000;
const OPENING_BYTES: usize = 4 << 20;
/// The limit for one line. Even an empty cell takes memory.
const MOST_SEPARATORS: usize = 1_000_000;

/// Each row below the header as a line of JSON, with its line number, so that one reader checks both forms.
pub fn to_json_lines(
    path: &Path,
    text: &str,
    key_columns: &[&str],
    features: &[String],
) -> Result<Vec<(usize, String)>> {
    let mut table = Table::find(text, key_columns).ok_or_else(|| {
        let names = key_columns.join("` or `");
        Error::file(path, format!("it is neither JSON Lines nor a table with a `{names}` column"))
    })?;
    let is_twice = |ours: &&str| table.columns.iter().filter(|name| name == ours).count() > 1;
    if let Some(twice) =
        TEXT_COLUMNS.into_iter().chain(NUMBER_COLUMNS).chain(features.iter().map(String::as_str)).find(is_twice)
    {
        return Err(Error::file(path, format!("two columns are named `{twice}`")));
    }
    for (count, (line, raw)) in (0..).zip(files::numbered_lines(text)) {
        files::require_short_row(path, line, raw.len())?;
        if raw.matches(char::from(table.separator)).nth(MOST_SEPARATORS).is_some() {
            return Err(Error::row(path, line, format!("it has more than {MOST_SEPARATORS} separators, the limit")));
        }
        // A row may span lines, so the rows themselves are counted only where there may be too many.
        if files::require_few_rows(path, count).is_err() {
            (1..).zip(table.rows()).try_for_each(|(count, _)| files::require_few_rows(path, count))?;
            break;
        }
    }
    let decimal_comma = table.rows().any(|(_, record)| {
        let mut cells = table.columns.iter().zip(&record);
        cells.any(|(name, cell)| {
            (name == "score" || is_weight(name) || features.contains(name)) && has_decimal_comma(cell)
        })
    });
    table.decimal_comma = decimal_comma;

    let mut lines = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for (raw, record) in table.rows() {
        let start = raw.as_ptr().addr() - text.as_ptr().addr();
        let passed = &text[counted..start];
        line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
        counted = start;
        // The reader lets an open quote swallow the rows below it.
        if raw.contains(['\r', '\n']) && raw.matches('"').count() % 2 == 1 {
            return Err(Error::row(path, line, "a quote is never closed"));
        }
        let row = table.to_json(&record, features).map_err(|reason| Error::row(path, line, reason))?;
        lines.push((line, row.to_string()));
    }
    Ok(lines)
}

struct Table<'a> {
    columns: Vec<String>,
    /// The text below the header.
    body: &'a str,
    separator: u8,
    /// numpy puts `# ` before its header and its footer.
    has_comments: bool,
    decimal_comma: bool,
}

impl<'a> Table<'a> {
    /// The header is the first row to name a key column, and the separator is the one that splits it best.
    fn find(text: &'a str, key_columns: &[&str]) -> Option<Self> {
        let opening = &text[..text.floor_char_boundary(OPENING_BYTES)];
        let headers = |separator: u8| {
            let tables = records(opening, separator).take(OPENING_ROWS).map(move |(raw, record)| {
                let end = raw.as_ptr().addr() - text.as_ptr().addr() + raw.len();
                Self::under(&record, &text[end..], separator)
            });
            tables.filter(|table| table.columns.iter().any(|name| key_columns.contains(&name.as_str())))
        };
        let firsts = SEPARATORS.into_iter().rev().filter_map(|separator| headers(separator).next());
        // Any title has spaces, so they count only if nothing else does, and the first row agrees.
        let by_spaces = || headers(b' ').find(|table| table.has_comments || table.fits_first_row());
        let mut table = firsts.max_by_key(|table| table.columns.len()).or_else(by_spaces)?;
        // numpy writes the header as it is given, whatever parts the numbers.
        if table.has_comments && !table.fits_first_row() {
            let own = table.separator;
            let fitting = SEPARATORS.into_iter().chain(*b" ").find(|&separator| {
                table.separator = separator;
                table.fits_first_row()
            });
            table.separator = fitting.unwrap_or(own);
        }
        Some(table)
    }

    fn under(header: &StringRecord, body: &'a str, separator: u8) -> Self {
        let mut columns: Vec<String> = header.iter().map(column_name).collect();
        // Between other separators, a lone `#` heads the rows' numbers.
        let has_comments = header[0].starts_with('#') && (separator == b' ' || &header[0] != "#");
        if separator == b' ' && (has_comments || columns.iter().skip(1).any(String::is_empty)) {
            columns.retain(|name| !name.is_empty());
        }
        Self { columns, body, separator, has_comments, decimal_comma: false }
    }

    fn fits_first_row(&self) -> bool {
        self.rows().next().is_some_and(|(_, record)| record.len() == self.columns.len())
    }

    fn rows(&self) -> impl Iterator<Item = (&'a str, StringRecord)> {
        let is_row = |(raw, record): &(&str, StringRecord)| {
            record.iter().any(|cell| !cell.is_empty()) && !(self.has_comments && raw.starts_with("# "))
        };
        records(self.body, self.separator).filter(is_row).map(|(raw, record)| {
            let is_padded = self.separator == b' ' && record.len() > self.columns.len();
            (raw, if is_padded { record.iter().filter(|cell| !cell.is_empty()).collect() } else { record })
        })
    }

    fn to_json(&self, record: &StringRecord, features: &[String]) -> Result<Value, String> {
        let is_long = record.iter().skip(self.columns.len()).any(|cell| !cell.is_empty());
        // Between spaces, nothing shows which cell is missing.
        if is_long || (self.separator == b' ' && record.len() < self.columns.len()) {
            let advice = if is_long { "quote cells that hold the separator" } else { "fill in the missing ones" };
            return Err(format!("{} cells under a header of {}; {advice}", record.len(), self.columns.len()));
        }
        let mut fields = Map::new();
        for (column, cell) in self.columns.iter().zip(record).filter(|(_, cell)| !cell.is_empty()) {
            let value = self
                .value(column, cell, features.contains(column))
                .map_err(|reason| format!("field `{column}`: {reason}"))?;
            fields.extend(value.map(|value| (column.clone(), value)));
        }
        Ok(fields.into())
    }

    /// `None` for a column that is not read.
    fn value(&self, column: &str, cell: &str, is_feature: bool) -> Result<Option<Value>, String> {
        Ok(Some(match column {
            "score" => json!(self.decimal(cell)?),
            _ if is_feature && cell.contains(',') => json!(self.decimal(cell)?),
            _ if is_feature => json!(cell),
            // Without a bracket or a digit, it is a word of the user's, such as `high`.
            "logprobs" | "attention" | "embedding"
                if cell.starts_with(|c: char| "[(-+.".contains(c) || c.is_ascii_digit()) =>
            {
                let plain = cell.replace("np.float64", "").replace("np.float32", "");
                let items = plain.split([',', ' ', '[', ']', '(', ')', '\r', '\n']).filter(|item| !item.is_empty());
                json!(items.map(number).collect::<Result<Vec<_>, _>>()?)
            }
            "status" => json!(cell.to_lowercase()),
            _ if TEXT_COLUMNS.contains(&column) || NUMBER_COLUMNS.contains(&column) => json!(cell),
            _ if is_weight(column) && cell.starts_with(|c: char| c.is_ascii_digit()) && cell.contains(',') => {
                json!(self.decimal(cell)?)
            }
            _ if weights::naming(column).is_some() => json!(cell),
            _ => return Ok(None),
        }))
    }

    fn decimal(&self, cell: &str) -> Result<f64, String> {
        if cell.contains(',') && !self.decimal_comma {
            return Err(format!(
                "the comma in `{cell}` is ambiguous; write a decimal point and no thousands separator"
            ));
        }
        number(&cell.replacen(',', ".", 1))
    }
}

/// Each record with the text that it was read from.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (&str, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        let mut record = StringRecord::new();
        let is_read = reader.read_record(&mut record).ok()?;
        is_read.then(|| (text[start..reader.position().byte() as usize].trim_matches(['\r', '\n']), record))
    })
}

fn number(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or_else(|| format!("`{text}` is not a finite number"))
}

fn is_weight(column: &str) -> bool {
    weights::naming(column) == Some(weights::Naming::Weight)
}

/// Whether a number's comma cannot be the thousands separator, as it could be in `1,234`.
fn has_decimal_comma(number: &str) -> bool {
    let Some((whole, fraction)) = number.trim_start_matches('-').split_once(',') else { return false };
    !number.contains('.') && !fraction.contains(',') && (fraction.len() != 3 || whole.len() > 3 || whole == "0")
}

fn column_name(cell: &str) -> String {
    let name = columns::plain_name(cell);
    // As a batch of requests calls it.
    if name == "custom_id" { "id".into() } else { name }
}
