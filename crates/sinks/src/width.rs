//! The limit on a table's columns.

use mergeline_core::{Error, Result, sink::Intent};

/// Refuses a layout with more columns in a table than `engine` allows.
pub(crate) fn check_width(intent: &Intent<'_>, engine: &str, most: usize) -> Result<()> {
    // Staging, and the windows that pick winners, add a few columns.
    let most = most - 10;
    match intent.layout.tables.iter().find(|table| table.columns.len() > most) {
        Some(table) => {
            let (name, count) = (mergeline_core::quoted(&table.name), table.columns.len());
            Err(Error::refused(format!(
                "{name} would have {count} columns, and on {engine} it can have {most}"
            ))
            .with_hint("split the data into several tables"))
        }
        None => Ok(()),
    }
}
