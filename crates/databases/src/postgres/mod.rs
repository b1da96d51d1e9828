//! PostgreSQL, directly or behind a pooler: a table or a query by binary `COPY`, and the log.

mod array;
mod binary;
mod client;
#[cfg(feature = "postgres-log")]
mod log;
mod numeric;
mod session;
mod syntax;
mod types;

pub(crate) use syntax::Postgres;
