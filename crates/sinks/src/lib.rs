//! Mergeline's sinks: BigQuery, SQLite, DuckDB and PostgreSQL.

#[cfg(feature = "bigquery")]
mod bigquery;
