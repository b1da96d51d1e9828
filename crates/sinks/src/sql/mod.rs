//! The one renderer of plans as SQL. What engines spell differently is behind [`Dialect`].

mod dialect;
mod expr;
mod query;
mod select;
mod text;

pub(crate) use dialect::{Dialect, Style};
pub(crate) use expr::Bindings;
use mergeline_core::{
    Error,
    sink::{Select, SqlPart},
};
pub(crate) use query::Renderer;
pub(crate) use text::{comma_list, hex, indent, parenthesized};

/// The query behind `source.table` or `source.sql`.
pub(crate) fn select_text(dialect: &dyn Dialect, select: &Select) -> mergeline_core::Result<String> {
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
pub(crate) fn as_subquery(sql: &str) -> String {
    // On lines of its own, in case it ends in a comment; not indented, in case a string spans lines.
    format!("SELECT * FROM (\n{}\n) AS source", sql.trim().trim_end_matches(';'))
}

/// For a part of a plan that a newer core knows and this renderer does not.
pub(crate) fn unsupported(what: &impl std::fmt::Debug) -> Error {
    Error::fatal(format!("this version of mergeline-sinks cannot render {what:?}"))
        .with_hint("use the same version of every mergeline crate")
}
