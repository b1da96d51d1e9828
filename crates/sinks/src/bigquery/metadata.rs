//! What a session has learnt about tables, as far as that changes its SQL.
//!
//! It is only as fresh as the last look, so a commit describes its tables again before it writes.

use std::collections::BTreeMap;

use super::api::TableInfo;

#[derive(Default)]
pub(super) struct Metadata {
    /// Tables and views, by the names under which they were asked for.
    pub tables: BTreeMap<String, TableInfo>,
    /// The staging tables of the current attempt. `plan` stages no file, so it may name one that is not here.
    pub staged: BTreeMap<String, StagedTable>,
}

pub(super) struct StagedTable {
    /// Whether a query filled it. If a file did, its columns are [encoded](super::staging).
    pub is_from_query: bool,
    pub rows: Option<u64>,
}
