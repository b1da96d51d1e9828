//! The pieces of BigQuery's procedural language that several scripts use.

use mergeline_sql::indent;

use crate::bigquery::{api::STALE, names::string};

/// The statements as the text of one job.
pub(in crate::bigquery) fn joined(statements: &[String]) -> String {
    statements.iter().map(|statement| format!("{statement};")).collect::<Vec<_>>().join("\n")
}

/// Ends the script if any of the `conditions` holds. With no handler, that rolls a transaction back.
pub(super) fn stale_if(conditions: &[String]) -> String {
    let raise = format!("RAISE USING MESSAGE = {};", string(STALE));
    format!("IF {} THEN\n{}\nEND IF", conditions.join(" OR "), indent(&raise))
}
