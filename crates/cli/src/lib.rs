//! Keeps BigQuery, SQLite, DuckDB and PostgreSQL tables current from batches of changed rows.
