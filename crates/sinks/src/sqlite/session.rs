//! A SQLite connection: opening it, waiting for other processes, and explaining its failures.

use std::{path::PathBuf, time::Duration};

use mergeline_core::{
    CancellationToken, Error, Result,
    data::{Column, ColumnType},
};
use rusqlite::{Connection, ErrorCode};

use super::{codec, functions};
use crate::embedded::{POLL, Pager};

const PAGE_ROWS: usize = 1024;

/// Foreign keys stay off, as in plain `sqlite3`, or replacing a partition would cascade into other tables.
const SETTINGS: &str = "
    PRAGMA foreign_keys = OFF;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -65536;
    PRAGMA threads = 2;
    PRAGMA temp_store = FILE;
    PRAGMA temp.page_size = 65536;
    PRAGMA journal_size_limit = 67108864;
";

pub(super) struct Session {
    pub connection: Connection,
    path: PathBuf,
}

impl Session {
    /// Opens the file or, unless `is_opened`, an empty database that stands in for it.
    pub(super) fn open(path: PathBuf, is_opened: bool, cancel: &CancellationToken) -> Result<Self> {
        let is_new = is_opened && path.metadata().map_or(true, |file| file.len() == 0);
        let connection = if is_opened { Connection::open(&path) } else { Connection::open_in_memory() };
        let session = Self { connection: connection.map_err(|error| explain(&path, &error))?, path };
        session.patiently(cancel, |db| {
            db.busy_timeout(Duration::from_millis(100))?;
            functions::register(db)?;
            // With a write-ahead log, readers never wait for a load. A file of the user's keeps its mode.
            if is_new {
                db.execute_batch("PRAGMA journal_mode = WAL")?;
            }
            db.execute_batch(SETTINGS)
        })?;
        Ok(session)
    }

    /// Repeats `work` for as long as another process holds the lock that it needs.
    pub(super) fn patiently<T>(
        &self,
        cancel: &CancellationToken,
        mut work: impl FnMut(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        for round in 1_u64.. {
            match work(&self.connection) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                result => return result.map_err(|error| self.explain(&error)),
            }
            if cancel.is_cancelled() {
                break;
            }
            if round == 50 {
                tracing::info!("waiting for another process to finish with {}", self.path.display());
            }
            std::thread::sleep(POLL);
        }
        Err(Error::interrupted())
    }

    pub(super) fn explain(&self, error: &rusqlite::Error) -> Error {
        explain(&self.path, error)
    }

    /// Sends a statement's rows. Without `columns`, their types are those that the statement declares.
    pub(super) fn stream(
        &self,
        sql: &str,
        columns: Option<&[Column]>,
        cancel: &CancellationToken,
        pager: &mut Pager,
    ) -> Result<()> {
        // A statement takes its lock before its first row, so a repeat sends no row twice.
        self.patiently(cancel, |db| {
            let mut statement = db.prepare(sql)?;
            let declared = statement.columns().map(|column| {
                let ty = column.decl_type().and_then(codec::declared_type);
                Column::new(column.name(), ty.unwrap_or(ColumnType::String))
            });
            let columns = columns.map_or_else(|| declared.collect(), <[Column]>::to_vec);
            let (mut rows, mut page) = (statement.raw_query(), Vec::new());
            while let Some(row) = rows.next()? {
                let cells = columns
                    .iter()
                    .enumerate()
                    .map(|(at, column)| Ok(codec::decode(row.get_ref(at)?, &column.ty)));
                page.push(cells.collect::<rusqlite::Result<_>>()?);
                if page.len() == PAGE_ROWS && !pager.send(&columns, std::mem::take(&mut page)) {
                    return Ok(());
                }
            }
            pager.send(&columns, page);
            Ok(())
        })
    }
}

fn explain(path: &std::path::Path, error: &rusqlite::Error) -> Error {
    let hint = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "nothing was written; check for free space beside the database and in the temporary folder (SQLITE_TMPDIR)"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "the file and its folder must be writable"
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "the file is damaged or is no SQLite database; restore it from a backup, or choose another"
        }
        Some(ErrorCode::ConstraintViolation) => {
            "nothing was written; the table's own constraint refuses the batch"
        }
        _ => return Error::fatal(format!("SQLite: {}", message(error))),
    };
    Error::fatal(format!("{}: {}", path.display(), message(error))).with_hint(hint)
}

/// The error without the statement that the library appends to it.
fn message(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}
