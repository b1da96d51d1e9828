//! DuckDB, through ADBC. `libduckdb` is loaded at run time, because compiling it in takes too long.

mod database;
mod dialect;
mod session;
mod types;

use std::path::PathBuf;

use async_trait::async_trait;
use dialect::DuckDbDialect;
use mergeline_core::{
    Error, Result, SinkPlugin,
    data::Column,
    inventory,
    sink::{Batches, Catalog, Intent, Rows, Sink, SinkConfig, SinkContext, ValueCheck},
};
use schemars::JsonSchema;
use serde::Deserialize;
use session::Session;

use crate::embedded::{Blocking, database_file, path_from_url};
use mergeline_sql::{Dialect, Stop, TransactionalSink};

inventory::submit! {
    SinkPlugin::new::<DuckDbConfig>(
        "duckdb",
        "A DuckDB file, through libduckdb; one process uses it at a time",
        "{type: duckdb, path: shop.duckdb, memory_limit: 2GB}",
    )
}

#[derive(Clone, Deserialize, JsonSchema)]
struct DuckDbConfig {
    /// The database file, from the project's folder. It is created if it is missing.
    path: PathBuf,
    /// The most memory for the engine, such as `2GB`. Beyond it, work spills to disk. By default 80% of RAM.
    #[serde(default)]
    memory_limit: Option<String>,
}

#[async_trait]
impl SinkConfig for DuckDbConfig {
    fn from_url(url: &str) -> Result<Self> {
        let (url, limit) =
            url.rsplit_once("?memory_limit=").map_or((url, None), |(url, limit)| (url, Some(limit)));
        Ok(Self { path: path_from_url(url)?, memory_limit: limit.map(String::from) })
    }

    async fn open(&self, context: &SinkContext) -> Result<Box<dyn Sink>> {
        let (path, is_opened) = database_file(&self.path, context)?;
        let (label, limit, cancel) =
            (format!("duckdb:{}", path.display()), self.memory_limit.clone(), context.cancel.clone());
        let opening =
            tokio::task::spawn_blocking(move || Session::open(is_opened.then_some(path), limit, &cancel));
        let session = opening.await.map_err(Error::fatal)??;
        let interrupt = session.interrupter();
        Ok(TransactionalSink::boxed(
            DuckDb { session: Blocking::new(session, interrupt, &context.cancel), label },
            &context.cancel,
        ))
    }
}

struct DuckDb {
    session: Blocking<Session>,
    label: String,
}

#[async_trait]
impl mergeline_sql::Session for DuckDb {
    type Dialect = DuckDbDialect;
    const DIALECT: DuckDbDialect = DuckDbDialect;
    const VALUE_CHECK: ValueCheck = |_, _, _| Vec::new();

    fn label(&self) -> String {
        self.label.clone()
    }

    fn admit(&self, _: &Intent<'_>) -> Result<()> {
        Ok(())
    }

    async fn execute(&mut self, sql: &str, stop: Stop) -> Result<u64> {
        let sql = sql.to_owned();
        self.session.run(stop, move |session, _| session.execute(&sql)).await
    }

    async fn select(&mut self, sql: &str, columns: &[Column]) -> Result<Rows> {
        let (sql, columns) = (sql.to_owned(), columns.to_vec());
        self.session
            .rows(move |session, _, pager| session.stream(&sql, Some(columns), |c, rows| pager.send(c, rows)))
            .await
    }

    async fn query(&mut self, sql: &str) -> Result<Rows> {
        let sql = sql.to_owned();
        self.session.rows(move |session, _, pager| session.stream_any(&sql, pager)).await
    }

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog> {
        let names = names.to_vec();
        self.session.run(Stop::OnInterrupt, move |session, _| session.catalog(&names)).await
    }

    async fn ingest(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let (name, columns) = (name.to_owned(), columns.to_vec());
        self.session.run(Stop::OnInterrupt, move |session, _| session.append(&name, &columns, batches)).await
    }

    async fn describe(&mut self, name: &str, _: &str) -> Result<Vec<Column>> {
        let table = DuckDbDialect.staged(name, &[]);
        self.session.run(Stop::OnInterrupt, move |session, _| Ok(session.describe(&table)?.columns)).await
    }
}
