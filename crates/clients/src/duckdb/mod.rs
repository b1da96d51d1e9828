//! DuckDB, through ADBC. `libduckdb` is loaded at run time, because compiling it in takes too long.

mod connection;
mod creation;
mod database;
mod errors;
pub mod types;

pub use connection::Connection;
pub use database::Access;
