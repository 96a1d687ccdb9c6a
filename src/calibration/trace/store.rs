//! The server's store: traces under ids, and the feedback on them, in one SQLite file of bounded size.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::{Label, Labels, Row, Trace, parse};
use crate::support::error::{Error, Result};
use crate::support::files;

/// The version that we write, and the newest that we read.
const FORMAT: i64 = 1;
const APPLICATION_ID: i64 = 0x6361_6c69;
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
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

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
}

pub struct Store {
    path: PathBuf,
    connection: Mutex<Connection>,
    most_bytes: f64,
}

impl Store {
    pub fn open(path: &Path, most_bytes: u64) -> Result<Self> {
        files::require_named(path)?;
        // The file is private, since it may come to hold code. `connect` reports any fault in making it.
        File::options().write(true).create_new(true).mode(0o600).open(path).ok();
        let connection = Mutex::new(connect(path, OpenFlags::SQLITE_OPEN_CREATE)?);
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
        let line = Trace { id: Some(id.clone()), correct: None, labels: None, ..trace.clone() }.to_value().to_string();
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

    /// Returns once it is on the disk, with all the row's labels. `None` if there is no such row.
    pub fn label(&self, id: &str, feedback: Feedback) -> Result<Option<Feedback>> {
        let update =
            "UPDATE traces SET feedback = json_patch(coalesce(feedback, '{}'), ?) WHERE id = ? RETURNING feedback";
        let merged: Option<String> = self.using(|connection| {
            // Outside a transaction, a failure to commit would go unseen.
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let merged = transaction.query_row(update, params![files::json_line(&feedback), id], |row| row.get(0));
            merged.optional().and_then(|merged| transaction.commit().map(|()| merged))
        })?;
        merged.map(|text| files::parse_json(&text).map_err(|reason| Error::file(&self.path, reason))).transpose()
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

    fn using<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection: MutexGuard<_> = self.connection.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        work(&mut connection).map_err(|error| store_error(&self.path, error))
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
    let failed = |error| store_error(path, error);
    let connection = connect(path, OpenFlags::empty())?;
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

fn store_error(path: &Path, error: rusqlite::Error) -> Error {
    let is_full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
    if is_full { files::write_error(path, ErrorKind::StorageFull.into()) } else { Error::file(path, error) }
}

/// Even a reader opens it for writing, to roll back what a killed server left half done.
fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let open = || -> rusqlite::Result<(Connection, i64, i64)> {
        // A relative name could be one of SQLite's own, such as `:memory:`.
        let mut connection =
            Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // The default rollback journal keeps the store in one file. EXTRA also syncs the journal's removal.
        connection.pragma_update(None, "synchronous", "EXTRA")?;
        let tables: i64 = connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
        if tables == 0 && !flags.is_empty() {
            let transaction = connection.transaction()?;
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
            transaction.commit()?;
        }
        let [owner, version] =
            ["application_id", "user_version"].map(|name| connection.pragma_query_value(None, name, |row| row.get(0)));
        Ok((connection, owner?, version?))
    };
    match open().map_err(|error| store_error(path, error))? {
        (connection, APPLICATION_ID, ..=FORMAT) => Ok(connection),
        (_, APPLICATION_ID, version) => Err(Error::file(
            path,
            format!("its format is version {version}, and this release reads up to {FORMAT}; upgrade calibrev"),
        )),
        _ => Err(Error::file(path, "this database is not a store of ours")),
    }
}

fn used_bytes(connection: &Connection) -> rusqlite::Result<f64> {
    let query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.query_row(query, [], |row| row.get(0))
}
