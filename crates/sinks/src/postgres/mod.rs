//! PostgreSQL 15 and later, directly or behind a pooler.

mod config;
mod connect;
mod copy;
mod dialect;
mod errors;
mod inspect;
mod joins;
mod link;
mod passfile;
mod replication;
mod session;
mod tls;
mod types;

use async_trait::async_trait;
use config::PostgresConfig;
use connect::Connector;
use link::Link;
use mergeline_core::{
    Result, SinkPlugin, inventory,
    sink::{Sink, SinkConfig, SinkContext},
};
use mergeline_sql::TransactionalSink;
use session::PostgresSession;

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
        let link = Link::open(Connector::new(self.server()?)?, &context.cancel).await?;
        Ok(TransactionalSink::boxed(PostgresSession::new(link), &context.cancel))
    }
}
