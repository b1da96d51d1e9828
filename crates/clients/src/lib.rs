//! How Mergeline reaches a database, whether it is a sink or a source: URLs, credentials, TLS, locks on files,
//! errors and the names of types.
//!
//! It serves Mergeline's own crates, and may change in any release.

#![doc(hidden)]

#[cfg(feature = "duckdb")]
pub mod duckdb;
pub mod file;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod sqlite;

use std::time::Duration;

/// How long a wait may last before the user is told of it.
pub const PATIENCE: Duration = Duration::from_secs(2);
