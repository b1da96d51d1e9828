//! Arrow batches into a temporary table, which lives in a file of its own and so locks no one out.

use arrow_array::{
    Array, ArrayRef, RecordBatch,
    cast::AsArray,
    types::{Date32Type, TimestampMicrosecondType},
};
use mergeline_core::{
    CancellationToken, Result,
    data::{Column, ColumnType, text},
    sink::Batches,
};
use mergeline_sql::Dialect;
use rusqlite::{CachedStatement, Statement, types::Null};

use super::{codec, connection::Connection, dialect::SqliteDialect};

/// Values in one `INSERT`. Starting a statement costs as much as writing several values.
const VALUES_AT_ONCE: usize = 500;

pub(super) fn fill(
    connection: &Connection,
    cancel: &CancellationToken,
    name: &str,
    columns: &[Column],
    mut batches: Batches,
) -> Result<()> {
    let table = SqliteDialect.staged(name, columns);
    let transaction = connection.db.unchecked_transaction().map_err(|error| connection.classify(error))?;
    while let Some(batch) = batches.blocking_recv().transpose()? {
        // Only preparing can meet another process's lock, and that comes before the first row.
        connection.retry_while_busy(cancel, |db| insert(db, &table, columns, &batch))?;
    }
    transaction.commit().map_err(|error| connection.classify(error))
}

fn prepare<'a>(
    db: &'a rusqlite::Connection,
    table: &str,
    columns: usize,
    rows: usize,
) -> rusqlite::Result<CachedStatement<'a>> {
    let row = format!("({})", vec!["?"; columns].join(","));
    db.prepare_cached(&format!("INSERT INTO {table} VALUES {}", vec![row; rows].join(",")))
}

fn insert(
    db: &rusqlite::Connection,
    table: &str,
    columns: &[Column],
    batch: &RecordBatch,
) -> rusqlite::Result<()> {
    let at_once = (VALUES_AT_ONCE / columns.len()).clamp(1, batch.num_rows().max(1));
    let (mut many, mut one) =
        (prepare(db, table, columns.len(), at_once)?, prepare(db, table, columns.len(), 1)?);
    let (mut start, mut scratch) = (0, String::new());
    while start < batch.num_rows() {
        let (statement, rows) =
            if batch.num_rows() - start >= at_once { (&mut many, at_once) } else { (&mut one, 1) };
        for (at, (column, array)) in columns.iter().zip(batch.columns()).enumerate() {
            let slots = (start..start + rows).zip((at + 1..).step_by(columns.len()));
            bind(statement, &column.ty, array, slots, &mut scratch)?;
        }
        statement.raw_execute()?;
        start += rows;
    }
    Ok(())
}

/// Binds each row's value to its parameter, as [`codec::encode`] would, but without allocating.
fn bind(
    statement: &mut Statement<'_>,
    ty: &ColumnType,
    array: &ArrayRef,
    slots: impl Iterator<Item = (usize, usize)>,
    scratch: &mut String,
) -> rusqlite::Result<()> {
    let (nulls, texts) = (array.nulls(), array.as_string_opt::<i32>());
    let (dates, moments) =
        (array.as_primitive_opt::<Date32Type>(), array.as_primitive_opt::<TimestampMicrosecondType>());
    for (row, slot) in slots {
        scratch.clear();
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            statement.raw_bind_parameter(slot, Null)?;
        } else if let Some(texts) = texts {
            statement.raw_bind_parameter(slot, texts.value(row))?;
        } else if let Some(dates) = dates {
            text::write_date(scratch, dates.value(row));
            statement.raw_bind_parameter(slot, scratch.as_str())?;
        } else if let Some(moments) = moments {
            text::write_datetime(scratch, moments.value(row), ' ');
            statement.raw_bind_parameter(slot, scratch.as_str())?;
        } else {
            statement.raw_bind_parameter(slot, codec::encode(&ty.value_at(array, row)))?;
        }
    }
    Ok(())
}
