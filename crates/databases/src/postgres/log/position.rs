//! The checkpoint of the log. It is a stored format.

use std::collections::BTreeMap;

use mergeline_core::Result;
use serde::{Deserialize, Serialize};

use super::refusals::lost;

/// The columns that say what a row of the log is.
pub(super) const DELETED: &str = "_deleted";
pub(super) const POSITION: &str = "_position";

/// A place in the log, in bytes from its start.
pub(super) type Lsn = u64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Position {
    pub slot: String,
    pub publication: String,
    /// Every transaction whose commit starts before this is in the target.
    pub lsn: Lsn,
    /// The ids of the table and of its entry in the publication. With a new one, changes have gone unpublished.
    pub table_id: u32,
    pub entry_id: u32,
    /// It differs once the publication has been altered.
    pub publication_version: String,
    /// The table's columns, each with its number and its type, by which a change to one is noticed.
    pub columns: BTreeMap<String, String>,
    /// What the first copy saw, for as long as the log may hold some of it.
    pub copied: Option<Snapshot>,
}

impl Position {
    pub(super) fn parse(checkpoint: &str) -> Result<Self> {
        serde_json::from_str(checkpoint).map_err(|cause| lost("the checkpoint is damaged").caused_by(cause))
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Whether the target has the transaction `id`, whose commit starts at `commit`.
    pub(super) fn has(&self, id: u32, commit: Lsn) -> bool {
        commit < self.lsn
            || self.copied.as_ref().is_some_and(|copied| commit < copied.until && copied.sees(id))
    }
}

/// The transactions whose rows a query has seen.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// None from this id on had ended.
    pub first_unseen: u32,
    /// Nor had these.
    pub running: Vec<u32>,
    /// The end of the log just after it was taken.
    pub until: Lsn,
}

impl Snapshot {
    /// Ids wrap around, so half of all come before any one.
    pub(super) fn sees(&self, id: u32) -> bool {
        id.wrapping_sub(self.first_unseen).cast_signed() < 0 && !self.running.contains(&id)
    }
}

/// `_position` of a transaction's change by its number, from 1. The rows of a copy have 0. It sorts in commit order.
pub(super) fn position_text(commit: Lsn, number: u64) -> String {
    format!("{commit:016X}-{number:010}")
}

/// `lsn` as a value in SQL.
pub(super) fn lsn_literal(lsn: Lsn) -> String {
    format!("CAST('{:X}/{:X}' AS pg_lsn)", lsn >> 32, lsn & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_what_had_ended_even_where_ids_wrap_around() {
        let snapshot = Snapshot { first_unseen: 5, running: vec![3, u32::MAX], until: 0 };
        assert_eq!(
            [u32::MAX - 1, u32::MAX, 3, 4, 5, 6].map(|id| snapshot.sees(id)),
            [true, false, false, true, false, false]
        );
    }
}
