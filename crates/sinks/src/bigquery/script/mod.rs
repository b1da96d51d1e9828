//! Plans as GoogleSQL. Nothing here does I/O.

mod convert;
mod ddl;
mod dialect;
mod jobs;
mod lookup;
mod state;
mod transaction;
mod write;

pub(super) use ddl::Setup;
pub(super) use dialect::{GoogleSql, Known};
pub(super) use jobs::{COMMIT_NUMBER, Disposition, Jobs, WritingJob};
pub(super) use state::{JOB_SERIES, KNOWN_COLUMNS, Shape};
pub(super) use transaction::Transaction;

use super::{api::STALE, names::string};
use crate::sql::indent;

/// The statements as the text of one job.
pub(super) fn joined(statements: &[String]) -> String {
    statements.iter().map(|statement| format!("{statement};")).collect::<Vec<_>>().join("\n")
}

/// Ends the script if any of the `conditions` holds. With no handler, that rolls a transaction back.
fn stale_if(conditions: &[String]) -> String {
    let raise = format!("RAISE USING MESSAGE = {};", string(STALE));
    format!("IF {} THEN\n{}\nEND IF", conditions.join(" OR "), indent(&raise))
}
