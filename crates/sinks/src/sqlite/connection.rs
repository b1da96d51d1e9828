//! One connection to SQLite. Its calls block, and wait for other processes until the user interrupts.

use std::{path::PathBuf, time::Duration};

use mergeline_clients::{file::wait_for_file, sqlite::declared_type};
use mergeline_core::{
    CancellationToken, Error, Result,
    data::{Column, ColumnType},
};
use rusqlite::ErrorCode;

use super::{codec, errors, functions};
use crate::embedded::Pager;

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

pub(super) struct Connection {
    pub db: rusqlite::Connection,
    path: PathBuf,
}

impl Connection {
    /// Opens the file or, unless `is_opened`, an empty database that stands in for it.
    pub(super) fn open(path: PathBuf, is_opened: bool, cancel: &CancellationToken) -> Result<Self> {
        let is_new = is_opened && path.metadata().map_or(true, |file| file.len() == 0);
        let db = if is_opened {
            rusqlite::Connection::open(&path)
        } else {
            rusqlite::Connection::open_in_memory()
        };
        let connection = Self { db: db.map_err(|error| errors::classify(&path, error))?, path };
        connection.retry_while_busy(cancel, |db| {
            functions::register(db)?;
            // With a write-ahead log, readers never wait for a load. A file of the user's keeps its mode.
            if is_new {
                db.execute_batch("PRAGMA journal_mode = WAL")?;
            }
            db.execute_batch(SETTINGS)
        })?;
        Ok(connection)
    }

    /// Repeats `work` for as long as another process holds the lock that it needs.
    pub(super) fn retry_while_busy<T>(
        &self,
        cancel: &CancellationToken,
        mut work: impl FnMut(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        // While a reader keeps a large transaction from spilling, SQLite would wait anew for each page.
        let timeout = if self.db.is_autocommit() { Duration::from_millis(100) } else { Duration::ZERO };
        wait_for_file(&self.path, cancel, || {
            match self.db.busy_timeout(timeout).and_then(|()| work(&self.db)) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
                result => result.map(Some).map_err(|error| self.classify(error)),
            }
        })
    }

    pub(super) fn classify(&self, error: rusqlite::Error) -> Error {
        errors::classify(&self.path, error)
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
        self.retry_while_busy(cancel, |db| {
            let mut statement = db.prepare(sql)?;
            let declared = statement.columns().map(|column| {
                let ty = column.decl_type().and_then(declared_type);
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
