//! Mergeline's built-in strategies: partition-replace, upsert, append-log and side-table-join.
//!
//! The crate has no API. Linking it (`use mergeline_strategies as _;`) registers the strategies, which
//! use nothing that an outside crate could not.

mod append_log;
mod keyed;
mod partition_replace;
mod side_table_join;
#[cfg(test)]
mod testing;
mod upsert;
