//! Files on disk, read through the public API.

#![expect(clippy::unwrap_used, reason = "the helpers of tests may panic as tests do")]

mod avro;
mod csv;
mod debezium;
mod dialects;
mod encodings;
mod finding;
mod hints;
mod hive;
mod inference;
mod jsonl;
mod limits;
mod misfits;
mod notations;
mod parquet;
mod properties;
mod support;
mod xlsx;
