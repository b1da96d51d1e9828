//! A batch in the sink, on its way to the strategy.

use std::collections::BTreeSet;

use crate::{
    Batch, Error, Result, Target,
    data::Column,
    error::quoted,
    partition::Partition,
    plan::{Check, PartitionSet, Query, RESERVED_PREFIX, Write},
};

/// The rows, and what was learned of them on the way.
pub(super) struct Staged {
    pub rows: Query,
    pub rejects: Option<Write>,
    /// What only the sink can tell of the rows.
    pub checks: Vec<Check>,
    pub accepted: u64,
    pub rejected: u64,
    pub has_deletes: bool,
    pub keys_are_unique: bool,
    pub partitions: BTreeSet<Partition>,
    /// What identifies the content, if only the sink can tell.
    pub digest: Option<String>,
}

impl Staged {
    pub(super) fn of(rows: Query) -> Self {
        let partitions = BTreeSet::new();
        Self {
            rows,
            rejects: None,
            checks: Vec::new(),
            accepted: 0,
            rejected: 0,
            has_deletes: false,
            keys_are_unique: false,
            partitions,
            digest: None,
        }
    }
}

pub(super) fn batch(target: &Target, staged: Staged, named: Option<PartitionSet>) -> Batch {
    let own = staged.rows.columns().iter().filter(|column| column.name.starts_with(RESERVED_PREFIX));
    let columns: Vec<Column> = target.columns.iter().chain(own).cloned().collect();
    Batch {
        rows: staged.rows.select(&columns),
        // A named partition may only look empty because its rows were rejected.
        partitions: named
            .filter(|_| staged.rejected == 0)
            .or_else(|| Some(PartitionSet::new(target.partitioning.as_ref()?, staged.partitions))),
        has_deletes: staged.has_deletes,
        keys_are_unique: staged.keys_are_unique,
    }
}

pub(super) fn named_partitions(target: &Target, names: &[String]) -> Result<Option<PartitionSet>> {
    match &target.partitioning {
        _ if names.is_empty() => Ok(None),
        Some(by) => Ok(Some(PartitionSet::new(
            by,
            names.iter().map(|name| by.named(name)).collect::<Result<Vec<_>>>()?,
        ))),
        None => Err(Error::usage("--partition needs `target.partition_by`")),
    }
}

/// Refuses a row that lies outside the partitions that the user named.
pub(super) fn stray_partition(named: Option<&PartitionSet>, partition: Partition) -> Result<()> {
    let Some(named) = named.filter(|named| !named.members.contains(&partition)) else { return Ok(()) };
    let (by, label) = (quoted(&named.partitioning().column.name), named.partitioning().label(partition));
    Err(Error::refused(format!(
        "by its {by}, a row lies in the partition {label}, which --partition does not name"
    ))
    .with_hint(format!("add --partition {label}, or remove the row")))
}
