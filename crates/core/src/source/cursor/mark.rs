//! A cursor's checkpoint. It is a stored format.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    data::{Column, Value, same_name},
    error::quoted,
};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    /// The source's table, unless it is a query.
    pub table: Option<String>,
    pub cursor: String,
    #[serde(rename = "type")]
    pub ty: String,
    /// The least value that the next run reads.
    pub start: Option<String>,
    /// Where the start may go once the transactions that held it back have ended.
    pub waiting: Option<Waiting>,
    /// The columns that the overlap's hashes were made of.
    pub columns: Vec<String>,
    /// How many rows the overlap has.
    pub overlap: usize,
}

/// The cursor's greatest value at a moment.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub value: String,
    /// Microseconds since 1970, by the database's clock.
    pub since: i64,
}

const START_OVER: &str =
    "put it back or, to empty the target and read every row again, run with --full-refresh";

impl Mark {
    pub(super) fn parse(checkpoint: &str) -> Result<Self> {
        serde_json::from_str(checkpoint).map_err(|cause| {
            Error::refused(format!("the cursor's checkpoint is damaged: {cause}"))
                .with_hint(START_OVER)
                .caused_by(cause)
        })
    }

    /// One column's position says nothing of another's.
    pub(super) fn check_is_for(&self, cursor: &str, table: Option<&str>) -> Result<()> {
        let (key, old) = match (&self.table, table) {
            _ if !same_name(&self.cursor, cursor) => ("cursor", &self.cursor),
            (Some(old), Some(new)) if !same_name(old, new) => ("table", old),
            _ => return Ok(()),
        };
        Err(Error::refused(format!("`source.{key}` was {} when the cursor was stored", quoted(old)))
            .with_hint(format!("{START_OVER}; to read both, give each a pipeline of its own")))
    }

    pub(super) fn start(&self) -> Option<(Column, Value)> {
        let column = Column::new(&self.cursor, self.ty.parse().ok()?);
        let start = Value::parse(self.start.as_deref()?, &column.ty)?;
        Some((column, start))
    }
}
