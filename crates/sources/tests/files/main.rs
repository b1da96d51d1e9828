//! Files on disk, read through the public API.

#![expect(clippy::unwrap_used, reason = "the helpers of tests may panic as tests do")]

mod csv;
mod encodings;
mod finding;
mod hints;
mod inference;
mod jsonl;
mod limits;
mod misfits;
mod parquet;
mod properties;
mod support;
