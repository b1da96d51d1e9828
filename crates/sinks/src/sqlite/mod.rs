//! SQLite, the default sink. Its tables and views need no function of ours.

mod codec;
mod dialect;
mod functions;
mod ingest;
mod inspect;
mod session;

use std::path::PathBuf;

use arrow_array::{Array, cast::AsArray, types::Decimal128Type};
use async_trait::async_trait;
use dialect::SqliteDialect;
use mergeline_core::{
    Error, Result, SinkPlugin,
    data::Column,
    inventory, quoted,
    sink::{Batches, Catalog, Intent, Rows, Sink, SinkConfig, SinkContext, ValueCheck},
};
use schemars::JsonSchema;
use serde::Deserialize;
use session::Session;

use crate::embedded::{Blocking, database_file, path_from_url};
use crate::width::check_width;
use mergeline_sql::{Stop, TransactionalSink};

inventory::submit! {
    SinkPlugin::new::<SqliteConfig>(
        "sqlite",
        "A SQLite file, which needs no set-up and which several processes can share",
        "{type: sqlite, path: mergeline.db}",
    )
}

#[derive(Deserialize, JsonSchema)]
struct SqliteConfig {
    /// The database file, from the project's folder. It is created if it is missing.
    path: PathBuf,
}

#[async_trait]
impl SinkConfig for SqliteConfig {
    fn from_url(url: &str) -> Result<Self> {
        path_from_url(url).map(|path| Self { path })
    }

    async fn open(&self, context: &SinkContext) -> Result<Box<dyn Sink>> {
        let (path, is_opened) = database_file(&self.path, context)?;
        let (label, cancel) = (format!("sqlite:{}", path.display()), context.cancel.clone());
        let opening = tokio::task::spawn_blocking(move || Session::open(path, is_opened, &cancel));
        let session = opening.await.map_err(Error::fatal)??;
        let handle = session.connection.get_interrupt_handle();
        let session = Blocking::new(session, move || handle.interrupt(), &context.cancel);
        Ok(TransactionalSink::boxed(Sqlite { session, label }, &context.cancel))
    }
}

struct Sqlite {
    session: Blocking<Session>,
    label: String,
}

#[async_trait]
impl mergeline_sql::Session for Sqlite {
    type Dialect = SqliteDialect;
    const DIALECT: SqliteDialect = SqliteDialect;
    const VALUE_CHECK: ValueCheck = unordered_numerics;

    fn label(&self) -> String {
        self.label.clone()
    }

    fn admit(&self, intent: &Intent<'_>) -> Result<()> {
        // It renames such a column in every subquery.
        let is_renamed =
            |column: &&Column| ["true", "false"].iter().any(|word| column.name.eq_ignore_ascii_case(word));
        match intent.layout.tables.iter().flat_map(|table| &table.columns).find(is_renamed) {
            Some(column) => Err(Error::refused(format!(
                "SQLite cannot work with a column named {}",
                quoted(&column.name)
            ))
            .with_hint("rename it in the source")),
            None => check_width(intent, "SQLite", 2000),
        }
    }

    async fn execute(&mut self, sql: &str, stop: Stop) -> Result<u64> {
        let sql = sql.to_owned();
        let changed = self
            .session
            .run(stop, move |session, cancel| session.patiently(cancel, |db| db.execute(&sql, [])));
        Ok(changed.await? as u64)
    }

    async fn select(&mut self, sql: &str, columns: &[Column]) -> Result<Rows> {
        let (sql, columns) = (sql.to_owned(), columns.to_vec());
        self.session
            .rows(move |session, cancel, pager| session.stream(&sql, Some(&columns), cancel, pager))
            .await
    }

    async fn query(&mut self, sql: &str) -> Result<Rows> {
        let sql = sql.to_owned();
        self.session.rows(move |session, cancel, pager| session.stream(&sql, None, cancel, pager)).await
    }

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog> {
        let names = names.to_vec();
        self.session
            .run(Stop::OnInterrupt, move |session, cancel| {
                session.patiently(cancel, |db| inspect::catalog(db, &names))
            })
            .await
    }

    async fn ingest(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let (name, columns) = (name.to_owned(), columns.to_vec());
        self.session
            .run(Stop::OnInterrupt, move |session, cancel| {
                ingest::fill(session, cancel, &name, &columns, batches)
            })
            .await
    }

    async fn describe(&mut self, name: &str, sql: &str) -> Result<Vec<Column>> {
        let (name, sql) = (name.to_owned(), sql.to_owned());
        let describe = move |db: &rusqlite::Connection| inspect::snapshot_columns(db, &name, &sql);
        self.session.run(Stop::OnInterrupt, move |session, cancel| session.patiently(cancel, &describe)).await
    }
}

fn unordered_numerics(_: &Column, is_order_by: bool, values: &dyn Array) -> Vec<(usize, String)> {
    let numerics = values.as_primitive_opt::<Decimal128Type>().filter(|_| is_order_by);
    let as_text = numerics
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, n)| n.is_some_and(|n| codec::number(n).is_none()));
    as_text
        .map(|(row, _)| (row, "has over 15 digits, so SQLite keeps it as text and cannot order by it".into()))
        .collect()
}
