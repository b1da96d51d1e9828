//! The tables of a SQLite file, in our types.

use mergeline_clients::sqlite::declared_type;
use mergeline_core::{
    data::{Bound, Column, ColumnType},
    plan::Index,
    sink::{Catalog, Relation, RelationKind},
};
use mergeline_sql::{Dialect, comma_list};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Result, types::Value as Stored};

use super::{codec, dialect::SqliteDialect, functions};

pub(super) fn catalog(db: &Connection, names: &[String]) -> Result<Catalog> {
    // One read transaction, so that a rival's commit is seen whole or not at all.
    let _snapshot = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
    // `sqlite_schema` has no index, so names are looked up in the connection's copy, which any read renews.
    db.prepare_cached("SELECT 1 FROM main.sqlite_schema")?.exists([])?;
    let mut catalog = Catalog::new();
    for name in names {
        if db.table_exists(Some("main"), name.as_str())? {
            catalog.insert(name.clone(), table(db, name)?);
        } else if is_view(db, name)? {
            catalog.insert(name.clone(), Relation::new(RelationKind::View, Vec::new()));
        }
    }
    Ok(catalog)
}

/// The statement is never run. It compiles for any view, even one whose tables are gone, and for nothing else.
fn is_view(db: &Connection, name: &str) -> Result<bool> {
    match db.prepare(&format!("EXPLAIN DROP VIEW main.{}", SqliteDialect.table(name))) {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => Ok(false),
        compiled => compiled.map(|_| true),
    }
}

/// `table_info` leaves generated columns out.
fn table(db: &Connection, name: &str) -> Result<Relation> {
    let mut relation = Relation::new(RelationKind::Table, Vec::new());
    let mut primary_key = Vec::new();
    let mut columns = db.prepare_cached(
        "SELECT name, type, \"notnull\", pk, coalesce(upper(dflt_value), 'NULL') <> 'NULL' \
         FROM pragma_table_info(?1, 'main')",
    )?;
    for found in columns.query_map([name], |row| <(String, String, bool, bool, bool)>::try_from(row))? {
        let (column, declaration, not_null, is_key, has_default) = found?;
        relation.not_null.extend(not_null.then(|| column.clone()));
        relation.defaults.extend(has_default.then(|| column.clone()));
        primary_key.extend(is_key.then(|| column.clone()));
        relation.columns.push(typed(db, name, column, &declaration)?);
    }
    // A primary key with no index to list is the row id, which numbers new rows.
    let mut key_index =
        db.prepare_cached("SELECT 1 FROM pragma_index_list(?1, 'main') WHERE origin = 'pk'")?;
    if primary_key.len() == 1 && !key_index.exists([name])? {
        relation.defaults.retain(|name| *name != primary_key[0]);
        relation.defaults.extend(primary_key.clone());
        relation.row_id = primary_key.first().cloned();
        relation.indexes.push(Index::new(primary_key, true));
    }
    let mut indexes =
        db.prepare_cached("SELECT name, \"unique\" FROM pragma_index_list(?1, 'main') WHERE NOT partial")?;
    let mut parts =
        db.prepare_cached("SELECT coalesce(name, '') FROM pragma_index_info(?1, 'main') ORDER BY seqno")?;
    for found in indexes.query_map([name], |row| <(String, bool)>::try_from(row))? {
        let (index, unique) = found?;
        relation
            .indexes
            .push(Index::new(parts.query_map([index], |row| row.get(0))?.collect::<Result<_>>()?, unique));
    }
    Ok(relation)
}

/// A column of a table that anyone may have made. Where the declaration leaves room, a value decides.
fn typed(db: &Connection, table: &str, name: String, declaration: &str) -> Result<Column> {
    let ty = match declared_type(declaration) {
        // Times that are kept as numbers stay numbers.
        Some(ty @ (ColumnType::Date | ColumnType::Datetime | ColumnType::Timestamp)) => {
            match sample(db, table, &name, 100)? {
                Some(Stored::Integer(_)) => ColumnType::Int64,
                Some(Stored::Real(_)) => ColumnType::Float64,
                _ => ty,
            }
        }
        Some(ColumnType::Numeric) if codec::has_numeric_affinity(declaration) => {
            let bounds = vec![Bound::Digits(codec::REAL_DIGITS)];
            return Ok(Column::new(name, ColumnType::Numeric).with_native("NUMERIC", bounds));
        }
        Some(ty @ (ColumnType::String | ColumnType::Json)) if codec::has_numeric_affinity(declaration) => {
            let native = ty.to_string().to_uppercase();
            return Ok(Column::new(name, ty).with_native(native, vec![Bound::NoNumberLikeText]));
        }
        // Helper tables must take the same texts for one key as the table does.
        Some(ColumnType::String) if let Some(collation) = collation(db, table, &name)? => {
            return Ok(Column::new(name, ColumnType::String)
                .with_native(format!("TEXT COLLATE {collation}"), Vec::new()));
        }
        Some(ty) => ty,
        None => match sample(db, table, &name, 10_000)? {
            Some(Stored::Integer(_)) => ColumnType::Int64,
            Some(Stored::Real(_)) => ColumnType::Float64,
            Some(Stored::Blob(_)) => ColumnType::Bytes,
            _ => ColumnType::String,
        },
    };
    Ok(Column::new(name, ty))
}

/// The first value of `column` that is not NULL, within the first `rows`.
fn sample(db: &Connection, table: &str, column: &str, rows: u32) -> Result<Option<Stored>> {
    let (table, column) = (SqliteDialect.table(table), SqliteDialect.identifier(column));
    let first_rows = format!("SELECT {column} AS v FROM main.{table} LIMIT {rows}");
    db.query_row(&format!("SELECT v FROM ({first_rows}) WHERE v NOT NULL"), [], |row| row.get(0)).optional()
}

fn collation(db: &Connection, table: &str, column: &str) -> Result<Option<&'static str>> {
    let (_, name, ..) = db.column_metadata(Some("main"), table, column)?;
    Ok(["NOCASE", "RTRIM"].into_iter().find(|known| {
        name.as_ref().is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(known.as_bytes()))
    }))
}

/// The columns of the temporary table `name`, which holds the result of `sql`. A computed column has no
/// declared type, so it gets the first that all its values fit.
pub(super) fn snapshot_columns(db: &Connection, name: &str, sql: &str) -> Result<Vec<Column>> {
    let table = SqliteDialect.staged(name, &[]);
    let statement = db.prepare(sql)?;
    let columns = statement.columns().map(|column| {
        let declared = column.decl_type().and_then(declared_type);
        Ok(Column::new(column.name(), declared.map_or_else(|| infer(db, &table, column.name()), Ok)?))
    });
    columns.collect()
}

fn infer(db: &Connection, table: &str, column: &str) -> Result<ColumnType> {
    let value = SqliteDialect.identifier(column);
    let [is_date, is_timestamp] = ["date", "timestamp"].map(|ty| {
        let cast = format!("{}({value}, '{ty}', 0)", functions::CAST);
        format!("typeof({value}) = 'text' AND {value} LIKE '____-__-__%' AND {cast} NOT NULL")
    });
    let candidates = [
        (format!("typeof({value}) = 'integer'"), ColumnType::Int64),
        (format!("typeof({value}) IN ('integer', 'real')"), ColumnType::Float64),
        (format!("typeof({value}) = 'blob'"), ColumnType::Bytes),
        (is_date, ColumnType::Date),
        (is_timestamp, ColumnType::Timestamp),
    ];
    let tests = comma_list(candidates.iter().map(|(test, _)| format!("coalesce(min({test}), 0)")));
    db.query_row(&format!("SELECT {tests} FROM {table} WHERE {value} NOT NULL"), [], |row| {
        let fitting = candidates.iter().enumerate().find(|(at, _)| row.get(*at).unwrap_or(false));
        Ok(fitting.map_or(ColumnType::String, |(_, (_, ty))| ty.clone()))
    })
}
