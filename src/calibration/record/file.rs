//! The track record's SQLite file.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use super::claim::{Claim, Identity, Track, Verdict};
use crate::support::database::{self, Database};
use crate::support::error::{Error, Result};
use crate::support::files;

const RECORD: Database =
    Database { name: "a track record", application_id: 0x6361_6c72, format: 1, schema: SCHEMA, synchronous: "NORMAL" };
const SCHEMA: &str = "
    CREATE TABLE tracks (
        number INTEGER PRIMARY KEY,
        workload TEXT NOT NULL,
        key TEXT NOT NULL,
        about TEXT NOT NULL,
        UNIQUE (workload, key)
    ) STRICT;
    CREATE TABLE verdicts (
        number INTEGER PRIMARY KEY,
        track INTEGER NOT NULL,
        bug TEXT NOT NULL,
        edit TEXT NOT NULL,
        planted INTEGER NOT NULL,
        prior REAL NOT NULL CHECK (prior BETWEEN 0 AND 1),
        stated REAL NOT NULL CHECK (stated BETWEEN 0 AND 1),
        correct INTEGER NOT NULL,
        UNIQUE (track, edit)
    ) STRICT;
    CREATE INDEX in_order ON verdicts (track, number);
    CREATE TABLE tried (workload TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (workload, name)) STRICT, WITHOUT ROWID;
    CREATE TABLE resets (workload TEXT PRIMARY KEY, time INTEGER NOT NULL) STRICT, WITHOUT ROWID;";
/// A track's older verdicts have all but lost their weight, and are not read.
pub const LATEST_VERDICTS: usize = 2000;
/// Of all tracks together. Beyond it the oldest are dropped.
const MOST_VERDICTS: i64 = 200_000;
const TRACK: &str = "(SELECT number FROM tracks WHERE workload = ?1 AND key = ?2)";

/// What becomes of a second verdict on an edit.
pub enum Repeat {
    Replaces,
    IsDropped,
}

pub struct RecordFile {
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl RecordFile {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| Error::file(folder, error))?;
        Ok(Self { path: path.into(), connection: RECORD.open_or_create(path)?.into() })
    }

    pub fn in_memory() -> Self {
        let open = || Connection::open_in_memory().and_then(|own| own.execute_batch(SCHEMA).map(|()| own));
        Self { path: "memory".into(), connection: open().expect("the schema is valid").into() }
    }

    /// An edit keeps its place and what was first said of it.
    pub fn add<'a>(&self, verdicts: impl IntoIterator<Item = (&'a Claim, bool)>, repeat: Repeat) -> Result<()> {
        let action = match repeat {
            Repeat::Replaces => "UPDATE SET correct = excluded.correct",
            Repeat::IsDropped => "NOTHING",
        };
        let insert = format!(
            "INSERT INTO verdicts (track, bug, edit, planted, prior, stated, correct) VALUES ({TRACK}, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (track, edit) DO {action}"
        );
        self.writing(|connection| {
            for (Claim { track, identity: Identity { bug, edit, is_planted }, prior, stated, .. }, correct) in verdicts
            {
                let Track { workload, key, .. } = track;
                let about = files::json_line(track);
                connection
                    .prepare_cached("INSERT OR IGNORE INTO tracks (workload, key, about) VALUES (?, ?, ?)")?
                    .execute([workload, key, &about])?;
                let values = params![workload, key, bug, edit, is_planted, prior, stated, correct];
                connection.prepare_cached(&insert)?.execute(values)?;
            }
            let drop_oldest = "DELETE FROM verdicts WHERE number <= (SELECT max(number) FROM verdicts) - ?";
            connection.execute(drop_oldest, [MOST_VERDICTS]).map(drop)
        })
    }

    /// The oldest first.
    pub fn verdicts(&self, track: &Track) -> Result<Vec<Verdict>> {
        let query = format!(
            "SELECT bug, edit, planted, prior, stated, correct FROM verdicts WHERE track = {TRACK}
             ORDER BY number DESC LIMIT {LATEST_VERDICTS}"
        );
        let verdict = |row: &Row| {
            let (bug, edit, is_planted, prior, stated, correct) = row.try_into()?;
            Ok(Verdict { identity: Identity { bug, edit, is_planted }, prior, stated, correct })
        };
        let latest: Vec<Verdict> = self.using(|connection| {
            connection.prepare_cached(&query)?.query_map([&track.workload, &track.key], verdict)?.collect()
        })?;
        Ok(latest.into_iter().rev().collect())
    }

    /// Those of one workload or of all, by workload and then the last used first.
    pub fn tracks(&self, workload: Option<&str>) -> Result<Vec<Track>> {
        let query = "
            SELECT about FROM tracks JOIN verdicts ON track = tracks.number WHERE ?1 IS NULL OR workload = ?1
            GROUP BY track ORDER BY workload, max(verdicts.number) DESC";
        let texts: Vec<String> =
            self.using(|connection| connection.prepare(query)?.query_map([workload], |row| row.get(0))?.collect())?;
        texts.iter().map(|text| files::parse_json(text).map_err(|reason| Error::file(&self.path, reason))).collect()
    }

    /// Returns how many verdicts went.
    pub fn reset(&self, workload: &str) -> Result<usize> {
        self.writing(|connection| {
            let verdicts = "DELETE FROM verdicts WHERE track IN (SELECT number FROM tracks WHERE workload = ?)";
            let count = connection.execute(verdicts, [workload])?;
            connection.execute("DELETE FROM tracks WHERE workload = ?", [workload])?;
            connection.execute("DELETE FROM tried WHERE workload = ?", [workload])?;
            connection.execute("INSERT OR REPLACE INTO resets VALUES (?, unixepoch())", [workload])?;
            Ok(count)
        })
    }

    /// In seconds since 1970.
    pub fn last_reset(&self, workload: &str) -> Result<Option<i64>> {
        let query = "SELECT time FROM resets WHERE workload = ?";
        self.using(|connection| connection.query_row(query, [workload], |row| row.get(0)).optional())
    }

    pub fn has_tried(&self, workload: &str, name: &str) -> Result<bool> {
        let query = "SELECT count(*) FROM tried WHERE workload = ? AND name = ?";
        self.using(|connection| connection.query_row(query, [workload, name], |row| row.get(0)))
    }

    pub fn mark_tried(&self, workload: &str, name: &str) -> Result<()> {
        self.writing(|connection| connection.execute("INSERT OR IGNORE INTO tried VALUES (?, ?)", [workload, name]))
            .map(drop)
    }

    fn writing<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.using(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    fn using<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        work(&mut connection).map_err(|error| database::fault(&self.path, error))
    }
}
