//! Mergeline's sources for other databases: a table or a query in PostgreSQL, MySQL or MariaDB, SQLite or DuckDB,
//! and PostgreSQL's log. Each is behind a feature.
//!
//! An engine describes its columns as `field`s, and downloads its rows into a `spool`, a temporary file from
//! which the runner reads them. So the source is asked once and is soon let go, however slow the sink is, and
//! however often the runner starts again.
//!
//! The crate has no API. Linking it (`use mergeline_databases as _;`) registers the sources.

// Each engine uses a different part of what they share.
#![cfg_attr(
    not(all(feature = "duckdb", feature = "mysql", feature = "postgres-log", feature = "sqlite")),
    allow(unused)
)]

mod address;
#[cfg(feature = "duckdb")]
mod duckdb;
mod engines;
mod field;
#[cfg(feature = "mysql")]
mod mysql;
mod new_rows;
mod plugin;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
mod spool;
#[cfg(feature = "sqlite")]
mod sqlite;
mod syntax;
