//! Mergeline's sinks: BigQuery, SQLite, DuckDB and PostgreSQL, each behind a feature of its name.
//!
//! The crate has no API. Linking it (`use mergeline_sinks as _;`) registers the sinks.

#[cfg(feature = "bigquery")]
mod bigquery;
#[allow(dead_code, unused_imports, reason = "each sink uses a different part of the renderer")]
mod sql;
