//! One connection to DuckDB. Its calls block, and results come back in our own types.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use adbc_core::{
    Connection as _, Optionable, Statement,
    options::{IngestMode, OptionStatement},
};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{DataType, Field, Schema};
use mergeline_core::{
    CancellationToken, Result,
    data::{Column, ColumnType, Row},
    sink::Batches,
};

use super::{
    database::{self, Access, Lease},
    errors::{classify, classify_late},
};

pub struct Connection {
    inner: ManagedConnection,
    /// After the connection, so that it is dropped last.
    _lease: Lease,
}

impl Connection {
    /// Opens the file at `path`, or else an empty database in memory.
    pub fn open(path: Option<PathBuf>, access: Access, cancel: &CancellationToken) -> Result<Self> {
        let (inner, _lease) = database::connect(path, access, cancel)?;
        let mut connection = Self { inner, _lease };
        // A library without time zones knows no such setting, and is in UTC anyway.
        drop(connection.execute("SET TimeZone = 'UTC'"));
        Ok(connection)
    }

    pub fn interrupter(&self) -> impl Fn() + Send + Sync + use<> {
        let handle = self.inner.get_cancel_handle();
        move || drop(handle.try_cancel())
    }

    fn statement(&mut self, sql: &str) -> Result<ManagedStatement> {
        let mut statement = self.inner.new_statement().map_err(classify)?;
        statement.set_sql_query(sql).map_err(classify).map(|()| statement)
    }

    pub fn execute(&mut self, sql: &str) -> Result<u64> {
        let changed = self.statement(sql)?.execute_update().map_err(classify)?;
        Ok(changed.and_then(|rows| rows.try_into().ok()).unwrap_or(0))
    }

    /// Sends a result until `send` says no. Without `columns`, it keeps those of plain Arrow types.
    pub fn stream(
        &mut self,
        sql: &str,
        columns: Option<Vec<Column>>,
        mut send: impl FnMut(&[Column], Vec<Row>) -> bool,
    ) -> Result<()> {
        let mut statement = self.statement(sql)?;
        let reader = statement.execute().map_err(classify)?;
        let (places, columns) = match columns {
            Some(columns) => ((0..columns.len()).collect(), columns),
            None => plain_columns(&reader.schema()),
        };
        // The columns are sent even if there is no row.
        send(&columns, Vec::new());
        for batch in reader {
            let batch = batch.map_err(classify_late)?;
            let rows = (0..batch.num_rows()).map(|row| {
                places
                    .iter()
                    .zip(&columns)
                    .map(|(&at, column)| column.ty.value_at(batch.column(at), row))
                    .collect()
            });
            if !send(&columns, rows.collect()) {
                break;
            }
        }
        Ok(())
    }

    /// The whole result of a query about the catalog.
    pub fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut all = Vec::new();
        self.stream(sql, None, |_, rows| {
            all.extend(rows);
            true
        })?;
        Ok(all)
    }

    /// Appends `batches` to the temporary table `name`. DuckDB pulls them, and scans them where they lie.
    pub fn append(&mut self, name: &str, columns: &[Column], mut batches: Batches) -> Result<()> {
        let failure = Arc::new(OnceLock::new());
        let slot = failure.clone();
        let schema = Arc::new(Schema::new(columns.iter().map(|c| field(&c.name, &c.ty)).collect::<Vec<_>>()));
        let incoming = std::iter::from_fn(move || -> Option<RecordBatch> {
            batches.blocking_recv()?.map_err(|error| slot.set(error)).ok()
        });
        let reader = RecordBatchIterator::new(incoming.map(Ok), schema);

        let mut statement = self.inner.new_statement().map_err(classify)?;
        for (option, value) in [
            (OptionStatement::Temporary, "true".into()),
            (OptionStatement::TargetTable, name.into()),
            (OptionStatement::IngestMode, IngestMode::Append.into()),
        ] {
            statement.set_option(option, value).map_err(classify)?;
        }
        let appended = statement.bind_stream(Box::new(reader)).and_then(|()| statement.execute_update());
        failure.get().cloned().map_or(appended.map(drop).map_err(classify), Err)
    }
}

/// The columns whose Arrow type is one of our plain types, and their places.
fn plain_columns(schema: &Schema) -> (Vec<usize>, Vec<Column>) {
    let plain = [ColumnType::String, ColumnType::Int64, ColumnType::Bool, ColumnType::Float64];
    let columns = schema.fields().iter().enumerate().filter_map(|(at, field)| {
        let ty = plain.iter().find(|ty| ty.arrow() == *field.data_type())?;
        Some((at, Column::new(field.name(), ty.clone())))
    });
    columns.unzip()
}

/// A field with JSON marked as such at any depth. DuckDB would otherwise cast it from text while it
/// appends, which fails for a batch of over 2,048 rows.
fn field(name: &str, ty: &ColumnType) -> Field {
    match ty {
        ColumnType::Json => Field::new(name, ty.arrow(), true)
            .with_metadata(HashMap::from([("ARROW:extension:name".to_owned(), "arrow.json".to_owned())])),
        ColumnType::Array(item) => Field::new_list(name, field("element", item), true),
        ColumnType::Struct(fields) => {
            Field::new(name, DataType::Struct(fields.iter().map(|f| field(&f.name, &f.ty)).collect()), true)
        }
        _ => Field::new(name, ty.arrow(), true),
    }
}
