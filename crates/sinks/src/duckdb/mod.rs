//! A DuckDB file.

mod dialect;
mod inspect;
mod session;

use std::path::PathBuf;

use async_trait::async_trait;
use dialect::DuckDbDialect;
use mergeline_clients::{
    duckdb::{Access, Connection},
    file::path_from_url,
};
use mergeline_core::{
    CancellationToken, Error, Result, SinkPlugin, inventory,
    sink::{Sink, SinkConfig, SinkContext},
};
use mergeline_sql::{Dialect, TransactionalSink};
use schemars::JsonSchema;
use serde::Deserialize;
use session::DuckDbSession;

use crate::embedded::database_file;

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
        let opening = tokio::task::spawn_blocking(move || connect(is_opened.then_some(path), limit, &cancel));
        let connection = opening.await.map_err(Error::from_cause)??;
        Ok(TransactionalSink::boxed(DuckDbSession::new(connection, label, &context.cancel), &context.cancel))
    }
}

fn connect(
    path: Option<PathBuf>,
    memory_limit: Option<String>,
    cancel: &CancellationToken,
) -> Result<Connection> {
    let mut connection = Connection::open(path, Access::Write, cancel)?;
    if let Some(limit) = memory_limit {
        let set =
            connection.execute(&format!("SET memory_limit = {}", DuckDbDialect::default().string(&limit)));
        set.map_err(|error| Error::usage(error.message()).at("memory_limit").caused_by(error))?;
    }
    Ok(connection)
}
