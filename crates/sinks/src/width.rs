//! The limit on a table's columns, which is checked before anything is staged.

use mergeline_core::{Error, Result, quoted, sink::Intent};

/// Staging, and the windows that pick winners, add a few columns.
const WORKING_COLUMNS: usize = 10;

/// Refuses a layout with more columns in a table than `engine`, whose own limit is `limit`, can work with.
pub(crate) fn check_width(intent: &Intent<'_>, engine: &str, limit: usize) -> Result<()> {
    let most = limit - WORKING_COLUMNS;
    match intent.layout.tables.iter().find(|table| table.columns.len() > most) {
        Some(table) => {
            let (name, count) = (quoted(&table.name), table.columns.len());
            let message = format!("{name} would have {count} columns, and on {engine} it can have {most}");
            Err(Error::refused(message).with_hint("split the data into several tables"))
        }
        None => Ok(()),
    }
}
