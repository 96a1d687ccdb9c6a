//! The server's store: traces under ids, and the feedback on them, in one SQLite file of bounded size.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use rusqlite::{Connection, Params, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::{Label, Labels, Row, Trace, parse};
use crate::support::database::{self, Database};
use crate::support::error::{Error, Result};
use crate::support::files;

// EXTRA also syncs the journal's removal, so a label that was acknowledged outlasts a loss of power.
const STORE: Database =
    Database { name: "a store", application_id: 0x6361_6c69, format: 1, schema: SCHEMA, synchronous: "EXTRA" };
const SCHEMA: &str = "
    CREATE TABLE traces (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        created INTEGER NOT NULL DEFAULT (unixepoch()),
        bytes INTEGER NOT NULL,
        calibrator TEXT,
        version TEXT,
        label TEXT,
        confidence REAL,
        feedback TEXT,
        trace TEXT NOT NULL
    ) STRICT;
    CREATE INDEX unlabelled ON traces (number, bytes, feedback) WHERE feedback IS NULL;
    CREATE INDEX labelled ON traces (number, bytes, version, label, confidence, feedback) WHERE feedback IS NOT NULL;";
/// Labelled rows are dropped only beyond this share of the store. The rest lets new rows live until their feedback comes.
const LABELLED_SHARE: f64 = 0.75;
/// No one row may push out more than this share of the store.
const LARGEST_ROW_SHARE: f64 = 0.125;
/// A bug's candidates are stored at about one time, so they are sought only among this many rows on either side.
const NEIGHBOURS: i64 = 256;

/// How a revision turned out. Give at least one label.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
pub struct Feedback {
    /// By your own standard. It stands in for any other label in the live calibration error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correct: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks_passed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact_match: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit_progress: Option<bool>,
}

impl Feedback {
    pub fn outcome(self, label: Label) -> Option<bool> {
        self.onto(Trace::default()).label(label).or(self.correct)
    }

    fn onto(self, trace: Trace) -> Trace {
        let Self { correct, checks_passed, exact_match, edit_progress } = self;
        Trace { correct, labels: Some(Labels { checks_passed, exact_match, edit_progress }), ..trace }
    }
}

/// What the caller was told.
pub struct Forecast<'a> {
    pub calibrator: &'a str,
    /// The calibrator's digest.
    pub version: &'a str,
    pub label: Label,
    pub confidence: f64,
    /// What the track record needs to take a verdict on it, as JSON.
    pub claim: Option<serde_json::Value>,
}

/// A row as it is kept.
pub struct Kept {
    pub id: String,
    /// In seconds since 1970.
    pub created: i64,
    pub confidence: Option<f64>,
    pub feedback: Feedback,
    /// As in its [`Forecast`].
    pub claim: Option<String>,
    pub trace: Trace,
}

pub struct Store {
    path: PathBuf,
    connection: Mutex<Connection>,
    most_bytes: f64,
}

impl Store {
    pub fn open(path: &Path, most_bytes: u64) -> Result<Self> {
        let connection = Mutex::new(STORE.open_or_create(path)?);
        let store = Self { path: path.into(), connection, most_bytes: most_bytes as f64 };
        // A forgotten flag must not cost rows.
        let used = store.using(|connection| used_bytes(connection))?;
        if used > 1.1 * store.most_bytes {
            let held = (used / f64::from(1 << 20)).ceil();
            return Err(Error::file(path, format!("it holds {held} MiB, which is over --store-limit; raise that")));
        }
        Ok(store)
    }

    /// Keeps `trace` under a new id, which it returns. `None` for one that is too large.
    pub fn insert(&self, trace: &Trace, forecast: Option<Forecast>) -> Result<Option<String>> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let mut fields = Trace { id: Some(id.clone()), correct: None, labels: None, ..trace.clone() }.to_value();
        if let Some(claim) = forecast.as_ref().and_then(|told| told.claim.clone()) {
            fields["claim"] = claim;
        }
        let line = fields.to_string();
        if line.len() as f64 > LARGEST_ROW_SHARE * self.most_bytes {
            return Ok(None);
        }
        let forecast = forecast.as_ref();
        self.using(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute(
                "INSERT INTO traces (id, bytes, calibrator, version, label, confidence, trace) VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    id,
                    line.len() as i64,
                    forecast.map(|told| told.calibrator),
                    forecast.map(|told| told.version),
                    forecast.map(|told| told.label.to_string()),
                    forecast.map(|told| told.confidence),
                    line
                ],
            )?;
            while used_bytes(&transaction)? > self.most_bytes && self.drop_oldest(&transaction)? {}
            transaction.commit()
        })?;
        Ok(Some(id))
    }

    /// Returns once it is on the disk. `None` if there is no such row.
    pub fn label(&self, id: &str, feedback: Feedback) -> Result<Option<Kept>> {
        let update = "UPDATE traces SET feedback = json_patch(coalesce(feedback, '{}'), ?) WHERE id = ?";
        self.using(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute(update, params![files::json_line(&feedback), id])?;
            transaction.commit()
        })?;
        Ok(self.select("id = ?", [id])?.pop())
    }

    /// The latest `count` rows with feedback, the oldest first.
    pub fn labelled(&self, count: usize) -> Result<Vec<Kept>> {
        let latest = "SELECT number FROM traces WHERE feedback IS NOT NULL ORDER BY number DESC LIMIT ?";
        self.select(&format!("number IN ({latest})"), [count as i64])
    }

    /// The rows without feedback that were stored about when `id` was, and whose JSON holds `mark`.
    pub fn unlabelled_near(&self, id: &str, mark: &str) -> Result<Vec<Kept>> {
        let own = "(SELECT number FROM traces WHERE id = ?1)";
        let near = format!("number BETWEEN {own} - {NEIGHBOURS} AND {own} + {NEIGHBOURS}");
        self.select(&format!("{near} AND feedback IS NULL AND instr(trace, ?2)"), [id, mark])
    }

    /// The confidences of the latest `count` labelled rows that one version of a calibrator judged, with how they turned out.
    pub fn outcomes(&self, version: &str, count: usize) -> Result<Vec<(f64, bool)>> {
        let query = "
            SELECT confidence, coalesce(feedback ->> label, feedback ->> 'correct') AS outcome FROM traces INDEXED BY labelled
            WHERE feedback IS NOT NULL AND version = ? AND outcome IS NOT NULL ORDER BY number DESC LIMIT ?";
        self.using(|connection| {
            connection.prepare(query)?.query_map(params![version, count as i64], |row| row.try_into())?.collect()
        })
    }

    /// The rows without feedback, the rows with feedback, and the bytes in use.
    pub fn size(&self) -> Result<[f64; 3]> {
        self.using(|connection| {
            let count = |test| {
                connection
                    .query_row(&format!("SELECT count(*) FROM traces WHERE feedback {test}"), [], |row| row.get(0))
            };
            Ok([count("IS NULL")?, count("IS NOT NULL")?, used_bytes(connection)?])
        })
    }

    /// Spares the newest row. False if there is no other.
    fn drop_oldest(&self, connection: &Connection) -> rusqlite::Result<bool> {
        let bytes = |test: &str| {
            connection
                .query_row(&format!("SELECT total(bytes) FROM traces WHERE feedback {test}"), [], |row| row.get(0))
        };
        let unlabelled: f64 = bytes("IS NULL")?;
        let labelled: f64 = bytes("IS NOT NULL")?;
        let drop_where = |test: &str| {
            let oldest = format!("SELECT min(number) FROM traces WHERE feedback {test}");
            let statement =
                format!("DELETE FROM traces WHERE number = ({oldest}) AND number < (SELECT max(number) FROM traces)");
            connection.execute(&statement, []).map(|dropped| dropped > 0)
        };
        Ok((labelled <= LABELLED_SHARE * (labelled + unlabelled) && drop_where("IS NULL")?)
            || drop_where("IS NOT NULL")?)
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Kept>> {
        let columns = "id, created, confidence, coalesce(feedback, '{}'), trace -> 'claim', trace";
        let query = format!("SELECT {columns} FROM traces WHERE {condition} ORDER BY number");
        let rows: Vec<(_, _, _, String, _, String)> =
            self.using(|connection| connection.prepare(&query)?.query_map(values, |row| row.try_into())?.collect())?;
        let kept = rows.into_iter().map(|(id, created, confidence, feedback, claim, trace)| {
            let feedback = files::parse_json(&feedback)?;
            Ok(Kept { id, created, confidence, feedback, claim, trace: parse::parse_stored(&trace)? })
        });
        kept.collect::<Result<_, String>>().map_err(|reason| Error::file(&self.path, reason))
    }

    fn using<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection: MutexGuard<_> = self.connection.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        work(&mut connection).map_err(|error| database::fault(&self.path, error))
    }
}

pub fn is_store(path: &Path) -> bool {
    let mut opening = [0; 16];
    // Reading from a pipe would take its first bytes away.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut opening)).is_ok()
        && &opening == b"SQLite format 3\0"
}

/// Adds the rows that have feedback. A server may be writing meanwhile.
pub fn append_labelled_rows(path: &Path, rows: &mut Vec<Row>) -> Result<()> {
    let failed = |error| database::fault(path, error);
    let connection = STORE.open(path)?;
    let count = "SELECT count(*) FROM traces WHERE feedback IS NOT NULL";
    let count: i64 = connection.query_row(count, [], |row| row.get(0)).map_err(failed)?;
    if count == 0 {
        return Err(Error::file(path, "no trace in this store has feedback yet"));
    }
    files::require_few_rows(path, rows.len() + count as usize)?;
    let query = "SELECT number, trace, feedback FROM traces WHERE feedback IS NOT NULL ORDER BY number";
    // Parsed only afterwards, since a server cannot write while the query runs.
    let stored: rusqlite::Result<Vec<(i64, String, String)>> =
        connection.prepare(query).and_then(|mut statement| statement.query_map([], |row| row.try_into())?.collect());
    let shared: Arc<Path> = path.into();
    for (ordinal, (number, trace, feedback)) in (1..).zip(stored.map_err(failed)?) {
        let trace =
            parse::parse_stored(&trace).and_then(|trace| Ok(files::parse_json::<Feedback>(&feedback)?.onto(trace)));
        let trace = trace.map_err(|reason| Error::row(path, number as usize, reason))?;
        rows.push(Row { may_lack_label: true, ..Row::new(trace, ordinal, shared.clone(), number as usize) });
    }
    Ok(())
}

fn used_bytes(connection: &Connection) -> rusqlite::Result<f64> {
    let query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.query_row(query, [], |row| row.get(0))
}
