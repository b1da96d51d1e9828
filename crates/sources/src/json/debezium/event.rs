//! One event, taken apart.

use super::position;
use crate::{
    json::{
        object::{self, Members, member, unquoted},
        rows::not_an_object,
    },
    misfit::Fault,
    scan::Scan,
};

/// A change of one row.
pub(super) struct Event<'a> {
    pub(super) schema: Option<&'a str>,
    pub(super) table: Option<String>,
    pub(super) position: String,
    pub(super) is_delete: bool,
    /// The row after the change or, for a delete, before it.
    pub(super) row: Members<'a>,
    /// As much of the row before an update as the log has.
    pub(super) before: Members<'a>,
}

impl<'a> Event<'a> {
    /// `None` for a message, and for the tombstone that follows a delete for the sake of Kafka's compaction.
    pub(super) fn parse(json: &'a str, scan: &Scan) -> Result<Option<Self>, Fault> {
        let outer = members(Some(json).filter(|json| json.trim() != "null"), scan)?;
        let is_wrapped = outer.iter().any(|(key, _)| key == "payload")
            && outer.iter().all(|(key, _)| key == "payload" || key == "schema");
        let schema = member(&outer, "schema").filter(|_| is_wrapped);
        let event = if is_wrapped { members(member(&outer, "payload"), scan)? } else { outer };
        let op = member(&event, "op").and_then(unquoted);
        let (row, before) = match op.as_deref() {
            _ if event.is_empty() => return Ok(None),
            Some("m") => return Ok(None),
            Some("c" | "u" | "r") => (member(&event, "after"), member(&event, "before")),
            Some("d") => (member(&event, "before"), None),
            op => return Err(no_change(op)),
        };
        let (row, source) = (row.ok_or_else(|| no_change(None))?, members(member(&event, "source"), scan)?);
        Ok(Some(Self {
            schema,
            table: member(&source, "table").and_then(unquoted).map(String::from),
            position: position::of(&source, op.as_deref() == Some("r"))?,
            is_delete: op.as_deref() == Some("d"),
            row: members(Some(row), scan)?,
            before: members(before, scan)?,
        }))
    }
}

/// The members of the object `json`. With no object, there are none.
fn members<'a>(json: Option<&'a str>, scan: &Scan) -> Result<Members<'a>, Fault> {
    let mut members = Members::new();
    if let Some(json) = json {
        object::split(json, &mut members).map_err(|error| not_an_object(json, &error, scan))?;
    }
    Ok(members)
}

/// The fault of an object with this `op` that changes no row.
fn no_change(op: Option<&str>) -> Fault {
    match op {
        Some("t") => Fault::new("the event is a TRUNCATE, which no row can stand for")
            .with_hint("empty the target, and load only the events after this one"),
        _ => Fault::new("this is no change event of Debezium's: it lacks a known `op`, or the row under `before` or `after`")
            .with_hint("export the table's topic with no transform that flattens it; for plain rows, remove `source.envelope`"),
    }
}
