//! The query behind a source inside the sink.

use mergeline_core::sink::{Select, SqlPart};

use crate::{Dialect, unsupported};

/// The query behind `source.table` or `source.sql`.
pub fn select_text(dialect: &dyn Dialect, select: &Select) -> mergeline_core::Result<String> {
    let part = |part: &SqlPart| match part {
        SqlPart::Code(code) => Ok(code.clone()),
        SqlPart::Text(text) => Ok(dialect.string(text)),
        _ => Err(unsupported(part)),
    };
    match select {
        Select::Table(name) => Ok(format!("SELECT * FROM {}", dialect.table(name))),
        Select::Sql(parts) => Ok(as_subquery(&parts.iter().map(part).collect::<Result<String, _>>()?)),
        _ => Err(unsupported(select)),
    }
}

/// A user's query in parentheses, which make anything but one query a syntax error.
pub fn as_subquery(sql: &str) -> String {
    // On lines of its own, in case it ends in a comment; not indented, in case a string spans lines.
    format!("SELECT * FROM (\n{}\n) AS source", sql.trim().trim_end_matches(';'))
}
