//! One connection to DuckDB.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use adbc_core::{
    Connection, Optionable, Statement,
    options::{IngestMode, OptionStatement},
};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::DataType;
use mergeline_core::{
    CancellationToken, Error, ErrorKind, Result,
    data::{Column, ColumnType, Row, Value, arrow_schema, same_name},
    sink::{Batches, Catalog, Relation, RelationKind},
};

use super::{
    DuckDbDialect,
    database::{self, Lease},
    types,
};
use crate::embedded::Pager;
use mergeline_sql::{Dialect, as_subquery, comma_list};

pub(super) struct Session {
    connection: ManagedConnection,
    /// After the connection, so that it is dropped last.
    _lease: Lease,
}

impl Session {
    pub(super) fn open(
        path: Option<PathBuf>,
        memory_limit: Option<String>,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (connection, _lease) = database::connect(path, cancel)?;
        let mut session = Self { connection, _lease };
        // A library without time zones knows no such setting, and is in UTC anyway.
        drop(session.execute("SET TimeZone = 'UTC'"));
        if let Some(limit) = memory_limit {
            let set = session.execute(&format!("SET memory_limit = {}", DuckDbDialect.string(&limit)));
            set.map_err(|error| Error::usage(error.message()).at("memory_limit"))?;
        }
        Ok(session)
    }

    pub(super) fn interrupter(&self) -> impl Fn() + Send + Sync + use<> {
        let handle = self.connection.get_cancel_handle();
        move || drop(handle.try_cancel())
    }

    fn statement(&mut self, sql: &str) -> Result<ManagedStatement> {
        let mut statement = self.connection.new_statement().map_err(explain)?;
        statement.set_sql_query(sql).map_err(explain).map(|()| statement)
    }

    pub(super) fn execute(&mut self, sql: &str) -> Result<u64> {
        let changed = self.statement(sql)?.execute_update().map_err(explain)?;
        Ok(changed.and_then(|rows| rows.try_into().ok()).unwrap_or(0))
    }

    /// Sends a result until `send` says no. Without `columns`, it keeps those of plain Arrow types.
    pub(super) fn stream(
        &mut self,
        sql: &str,
        columns: Option<Vec<Column>>,
        mut send: impl FnMut(&[Column], Vec<Row>) -> bool,
    ) -> Result<()> {
        let mut statement = self.statement(sql)?;
        let reader = statement.execute().map_err(explain)?;
        let schema = reader.schema();
        let plain = || {
            let plain = [ColumnType::String, ColumnType::Int64, ColumnType::Bool, ColumnType::Float64];
            let ty = |arrow: &DataType| plain.iter().find(|ty| ty.arrow() == *arrow).cloned();
            let fields = schema.fields().iter().enumerate();
            fields
                .filter_map(|(at, field)| Some((at, Column::new(field.name(), ty(field.data_type())?))))
                .unzip()
        };
        let (places, columns): (Vec<usize>, Vec<Column>) =
            columns.map_or_else(plain, |all| all.into_iter().enumerate().unzip());
        // The columns are sent even if there is no row.
        send(&columns, Vec::new());
        for batch in reader {
            let batch = batch.map_err(|error| Error::fatal(format!("DuckDB: {error}")))?;
            let cells = |row| {
                places.iter().zip(&columns).map(|(&at, c)| c.ty.value_at(batch.column(at), row)).collect()
            };
            if !send(&columns, (0..batch.num_rows()).map(cells).collect()) {
                break;
            }
        }
        Ok(())
    }

    /// Sends the result of a user's statement. A query's columns are cast to our types first.
    pub(super) fn stream_any(&mut self, sql: &str, pager: &mut Pager) -> Result<()> {
        let send = |columns: &[Column], rows| pager.send(columns, rows);
        let query = as_subquery(sql);
        let Ok(Relation { columns, .. }) = self.describe(&query) else { return self.stream(sql, None, send) };
        let columns: Vec<Column> = columns.iter().map(types::for_display).collect();
        let casts = (1..)
            .zip(&columns)
            .map(|(at, column)| format!("CAST(#{at} AS {})", DuckDbDialect.type_name(&column.ty)));
        self.stream(&format!("SELECT {} FROM ({query})", comma_list(casts)), Some(columns), send)
    }

    fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut all = Vec::new();
        let keep = |_: &[Column], rows| {
            all.extend(rows);
            true
        };
        self.stream(sql, None, keep).map(|()| all)
    }

    /// The columns of a table or a query.
    pub(super) fn describe(&mut self, what: &str) -> Result<Relation> {
        let mut relation = Relation::new(RelationKind::Table, Vec::new());
        for row in self.rows(&format!("DESCRIBE {what}"))? {
            let [name, ty, is_nullable, ..] = &row[..] else { continue };
            relation.columns.push(types::column(name.to_string(), &ty.to_string()));
            relation.not_null.extend((is_nullable.as_str() == Some("NO")).then(|| name.to_string()));
        }
        Ok(relation)
    }

    pub(super) fn catalog(&mut self, names: &[String]) -> Result<Catalog> {
        let last_part = |name: &String| {
            DuckDbDialect.string(&name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase())
        };
        let wanted = comma_list(names.iter().map(last_part));
        let find = |kind: &str| {
            format!(
                "SELECT schema_name, {kind}_name, '{kind}', schema_name = current_schema() FROM duckdb_{kind}s() \
                 WHERE database_name = current_database() AND lower({kind}_name) IN (SELECT lower(unnest([{wanted}])))"
            )
        };
        let mut catalog = Catalog::new();
        for row in self.rows(&format!("{} UNION ALL {}", find("table"), find("view")))? {
            let [schema, table, kind, is_default] = &row[..] else { continue };
            let is_meant = |name: &&String| {
                same_name(name, &format!("{schema}.{table}"))
                    || (*is_default == Value::Bool(true) && same_name(name, &table.to_string()))
            };
            for name in names.iter().filter(is_meant) {
                let relation = match kind.as_str() {
                    Some("table") => self.describe(&DuckDbDialect.table(name))?,
                    _ => Relation::new(RelationKind::View, Vec::new()),
                };
                catalog.insert(name.clone(), relation);
            }
        }
        Ok(catalog)
    }

    /// Appends `batches` to the temporary table `name`. DuckDB pulls them, and scans them where they lie.
    pub(super) fn append(&mut self, name: &str, columns: &[Column], mut batches: Batches) -> Result<()> {
        let failure = Arc::new(OnceLock::new());
        let slot = failure.clone();
        let next =
            move || -> Option<RecordBatch> { batches.blocking_recv()?.map_err(|error| slot.set(error)).ok() };
        let reader = RecordBatchIterator::new(std::iter::from_fn(next).map(Ok), arrow_schema(columns));

        let mut statement = self.connection.new_statement().map_err(explain)?;
        let options = [
            (OptionStatement::Temporary, "true".into()),
            (OptionStatement::TargetTable, name.into()),
            (OptionStatement::IngestMode, IngestMode::Append.into()),
        ];
        options
            .into_iter()
            .try_for_each(|(option, value)| statement.set_option(option, value))
            .map_err(explain)?;
        let appended = statement.bind_stream(Box::new(reader)).and_then(|()| statement.execute_update());
        failure.get().cloned().map_or(appended.map(drop).map_err(explain), Err)
    }
}

fn explain(error: adbc_core::error::Error) -> Error {
    // What follows a blank line is the statement again.
    let message = format!("DuckDB: {}", error.message.split("\n\nLINE ").next().unwrap_or_default().trim());
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    if says(&["write-write conflict", "Conflict on "]) {
        Error::new(ErrorKind::Retry, message)
    } else if says(&["Out of Memory", "failed to allocate", "failed to pin block"]) {
        Error::fatal(message).with_hint("nothing was written; raise the sink's `memory_limit`")
    } else if says(&["IO Error", "Could not write"]) {
        Error::fatal(message).with_hint("check that the database's folder is writable and has free space")
    } else {
        Error::fatal(message)
    }
}
