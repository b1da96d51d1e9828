//! How PostgreSQL spells a download.

use crate::syntax::Syntax;

pub(crate) struct Postgres;

impl Syntax for Postgres {
    fn bytewise(sql: &str) -> String {
        format!("CAST({sql} AS text) COLLATE \"C\"")
    }
}

/// For a type whose cast to text is what the server prints.
pub(super) fn cast_to_text(column: &str) -> String {
    format!("CAST({column} AS text)")
}

/// What the server prints of any type, as the log has it too. A cast may differ, as that of `inet` does.
pub(super) fn printed(column: &str) -> String {
    format!("CASE WHEN num_nulls({column}) = 0 THEN format('%s', {column}) END")
}
