//! Mergeline's built-in strategies: append, replace, partition-replace, upsert, append-log, side-table-join
//! and scd2.
//!
//! The crate has no API. Linking it (`use mergeline_strategies as _;`) registers the strategies, which
//! use nothing that an outside crate could not.

mod append;
mod append_log;
mod deletes;
mod keyed;
mod partition_replace;
mod replace;
mod scd2;
mod side_table_join;
#[cfg(test)]
mod testing;
mod upsert;
