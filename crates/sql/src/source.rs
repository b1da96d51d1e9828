//! The query behind `source.table` or `source.sql`. A variable's value is always a string literal in it.

use mergeline_core::{
    Result,
    sink::{Select, SqlPart},
};

use crate::{Dialect, unsupported};

/// `select` as one query.
pub fn select_text(dialect: &dyn Dialect, select: &Select) -> Result<String> {
    match select {
        Select::Table(name) => Ok(format!("SELECT * FROM {}", dialect.table(name))),
        Select::Sql(parts) => {
            let parts = parts.iter().map(|part| match part {
                SqlPart::Code(code) => Ok(code.clone()),
                SqlPart::Text(text) => Ok(dialect.string(text)),
                _ => Err(unsupported(part)),
            });
            Ok(as_subquery(&parts.collect::<Result<String>>()?))
        }
        _ => Err(unsupported(select)),
    }
}

/// A user's query in parentheses, which make anything but one query a syntax error.
pub fn as_subquery(sql: &str) -> String {
    // On lines of its own, in case it ends in a comment; not indented, in case a string spans lines.
    format!("SELECT * FROM (\n{}\n) AS source", sql.trim().trim_end_matches(';'))
}
