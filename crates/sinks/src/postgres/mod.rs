//! PostgreSQL 15 and later.

mod config;
mod copy;
mod dialect;
mod errors;
mod inspect;
mod session;
mod tls;
mod types;

use async_trait::async_trait;
use config::PostgresConfig;
use dialect::PostgresDialect;
use mergeline_core::{
    Error, Result, SinkPlugin,
    data::Column,
    inventory, quoted,
    sink::{Batches, Catalog, Intent, Rows, Sink, SinkConfig, SinkContext, ValueCheck},
};
use session::Session;

use crate::width::check_width;
use mergeline_sql::{Dialect, Stop, TransactionalSink};

/// The server silently cuts a longer name.
const LONGEST_NAME: usize = 63;

inventory::submit! {
    SinkPlugin::new::<PostgresConfig>(
        "postgres",
        "A PostgreSQL server, version 15 or later",
        "{type: postgres, url: 'postgres://loader@db.example/shop?sslmode=verify-full'}",
    )
}

#[async_trait]
impl SinkConfig for PostgresConfig {
    fn from_url(url: &str) -> Result<Self> {
        let config = Self { url: url.to_owned(), password: None };
        config.server().map(|_| config)
    }

    async fn open(&self, context: &SinkContext) -> Result<Box<dyn Sink>> {
        Ok(TransactionalSink::boxed(Session::open(self.server()?, &context.cancel).await?, &context.cancel))
    }
}

#[async_trait]
impl mergeline_sql::Session for Session {
    type Dialect = PostgresDialect;
    const DIALECT: PostgresDialect = PostgresDialect;
    const VALUE_CHECK: ValueCheck = types::texts_with_nul;

    fn label(&self) -> String {
        self.server.label.clone()
    }

    fn admit(&self, intent: &Intent<'_>) -> Result<()> {
        let relations = intent.layout.names().filter_map(|name| name.rsplit('.').next());
        let columns =
            intent.layout.tables.iter().flat_map(|table| &table.columns).map(|column| column.name.as_str());
        match relations.chain(columns).find(|name| name.len() > LONGEST_NAME) {
            Some(name) => Err(Error::refused(format!(
                "{} is longer than PostgreSQL's {LONGEST_NAME} bytes",
                quoted(name)
            ))
            .with_hint("shorten it; a target's name needs room for suffixes such as __rejects")),
            None => check_width(intent, "PostgreSQL", 1600),
        }
    }

    async fn execute(&mut self, sql: &str, stop: Stop) -> Result<u64> {
        self.call(stop, async |client| client.execute_typed(sql, &[]).await).await
    }

    async fn select(&mut self, sql: &str, columns: &[Column]) -> Result<Rows> {
        self.rows(sql, columns.to_vec()).await
    }

    async fn query(&mut self, sql: &str) -> Result<Rows> {
        let statement = self.call(Stop::OnInterrupt, async |client| client.prepare(sql).await).await?;
        let columns = statement
            .columns()
            .iter()
            .map(|column| Column::new(column.name(), types::of_result(column.type_())));
        self.rows(sql, columns.collect()).await
    }

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog> {
        let quoted: Vec<String> = names.iter().map(|name| PostgresDialect.table(name)).collect();
        let found =
            self.call(Stop::OnInterrupt, async |client| inspect::relations(client, &quoted).await).await?;
        Ok(found.into_iter().map(|(at, relation)| (names[at].clone(), relation)).collect())
    }

    async fn ingest(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let table = PostgresDialect.staged(name, columns);
        self.call(Stop::OnInterrupt, async move |client| copy::into(client, &table, columns, batches).await)
            .await?
    }

    async fn describe(&mut self, name: &str, _: &str) -> Result<Vec<Column>> {
        let table = [PostgresDialect.staged(name, &[])];
        let found =
            self.call(Stop::OnInterrupt, async |client| inspect::relations(client, &table).await).await?;
        Ok(found.into_values().flat_map(|relation| relation.columns).collect())
    }
}
