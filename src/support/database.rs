//! SQLite files that say what they are, and that only their owner can read.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::error::{Error, Result};
use super::files;

const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

/// One kind of file.
pub struct Database {
    /// With its article.
    pub name: &'static str,
    pub application_id: i64,
    /// The version that we write, and the newest that we read.
    pub format: i64,
    pub schema: &'static str,
    /// SQLite's setting of that name.
    pub synchronous: &'static str,
}

impl Database {
    pub fn open_or_create(&self, path: &Path) -> Result<Connection> {
        files::require_named(path)?;
        // SQLite would make it readable by all. `connect` reports any fault in making it.
        File::options().write(true).create_new(true).mode(0o600).open(path).ok();
        self.connect(path, OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// Even a reader opens it for writing, to roll back what a killed writer left half done.
    pub fn open(&self, path: &Path) -> Result<Connection> {
        self.connect(path, OpenFlags::empty())
    }

    fn connect(&self, path: &Path, flags: OpenFlags) -> Result<Connection> {
        let open = || -> rusqlite::Result<(Connection, i64, i64)> {
            // A relative name could be one of SQLite's own, such as `:memory:`.
            let mut connection =
                Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            // The default rollback journal keeps it in one file.
            connection.pragma_update(None, "synchronous", self.synchronous)?;
            if !flags.is_empty() && path.is_file() && is_empty(&connection)? {
                // The user may have made the empty file.
                fs::set_permissions(path, Permissions::from_mode(0o600)).ok();
                self.lay_out(&mut connection)?;
            }
            let [owner, version] = ["application_id", "user_version"]
                .map(|name| connection.pragma_query_value(None, name, |row| row.get(0)));
            Ok((connection, owner?, version?))
        };
        let Self { name, format, .. } = self;
        match open().map_err(|error| fault(path, error))? {
            (_, owner, _) if owner != self.application_id => {
                Err(Error::file(path, format!("this database is not {name} of ours")))
            }
            (_, _, version) if version > *format => Err(Error::file(
                path,
                format!("its format is version {version}, and this release reads up to {format}; upgrade calibrev"),
            )),
            (connection, ..) => Ok(connection),
        }
    }

    fn lay_out(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have come first.
        if is_empty(&transaction)? {
            transaction.execute_batch(self.schema)?;
            transaction.pragma_update(None, "application_id", self.application_id)?;
            transaction.pragma_update(None, "user_version", self.format)?;
        }
        transaction.commit()
    }
}

pub fn fault(path: &Path, error: rusqlite::Error) -> Error {
    let is_full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
    if is_full { files::write_error(path, ErrorKind::StorageFull.into()) } else { Error::file(path, error) }
}

fn is_empty(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}
