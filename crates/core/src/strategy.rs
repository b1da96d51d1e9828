//! The contract of a strategy.

use std::{collections::BTreeMap, time::SystemTime};

use crate::{
    Error, Result,
    data::{Column, find_column},
    error::quoted,
    plan::{Layout, PartitionSet, Partitioning, Plan, Query, Table},
    spec::TargetSpec,
};

/// Says what a batch does to a target, and leaves the how to the sink.
///
/// A strategy is pure: equal arguments give equal results, with no I/O, clock or randomness. The runner
/// may call it several times for one batch, and prints its plans without running them.
///
/// The type itself holds the options under `strategy:`. Register it with a
/// [`StrategyPlugin`](crate::StrategyPlugin).
pub trait Strategy: Send + Sync + 'static {
    /// What the strategy needs of a batch. It is called when the pipeline is read, before any column is
    /// known, so this is the place to reject options that do not fit the target.
    fn intake(&self, target: &TargetSpec) -> Result<Intake>;

    /// The tables and views to keep, one of which has the target's own name. Their names must not depend
    /// on the columns, and a new column of the user's may only add columns.
    fn layout(&self, target: &Target) -> Result<Layout>;

    /// The plan that applies `batch`. It takes effect atomically, with no other commit to the target in
    /// between. An empty batch comes here only when the user named partitions.
    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan>;

    /// The plan that tidies up. It must change no row that readers see.
    fn compact(&self, _target: &Target, _compaction: &Compaction) -> Result<Plan> {
        Ok(Plan::default())
    }
}

/// What a strategy needs of every batch. The runner enforces it, with file and line in its errors.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Intake {
    /// The table of the layout whose columns, once it exists, are the user's.
    pub home: String,
    /// Whether `home` is [borrowed](Table#structfield.borrowed), so that no column can be added.
    pub borrowed: bool,
    /// Columns of `home` that the strategy adds, apart from those with the reserved prefix.
    pub own_columns: Vec<String>,
    /// Whether rows are identified by `target.primary_key`, which then may not be NULL.
    pub keyed: bool,
    /// The column that orders a key's changes. It may not be NULL.
    pub order_by: Option<String>,
    /// The flag that marks deletes. It reaches the strategy as [`DELETED`](crate::plan::DELETED).
    pub delete_column: Option<String>,
    /// Further columns that may not be NULL, not even in a delete.
    pub required: Vec<String>,
    /// Whether a batch may lack columns of the table, which are then NULL.
    pub sparse: bool,
    /// Whether `run --partition` has a meaning.
    pub named_partitions: bool,
    /// Options that give the stored rows their meaning. They are recorded with the strategy's name, the key
    /// and `order_by`, and a run with other values is refused.
    pub settings: BTreeMap<String, String>,
}

impl Intake {
    /// Takes any rows into the table `home`.
    pub fn new(home: impl Into<String>) -> Self {
        Self {
            home: home.into(),
            borrowed: false,
            own_columns: Vec::new(),
            keyed: false,
            order_by: None,
            delete_column: None,
            required: Vec::new(),
            sparse: false,
            named_partitions: false,
            settings: BTreeMap::new(),
        }
    }
}

/// The name of the helper table that plays `role` for the target `table`.
pub fn helper_name(table: &str, role: &str) -> String {
    format!("{table}__{role}")
}

/// A target whose columns are known. Every name is spelled as the table spells it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// The name that readers query.
    pub name: String,
    /// The user's columns.
    pub columns: Vec<Column>,
    /// The primary key, if the strategy is keyed.
    pub key: Vec<String>,
    /// The column that [`Intake::order_by`] names.
    pub order_by: Option<String>,
    /// The user's `partition_by`.
    pub partitioning: Option<Partitioning>,
    /// The user's `cluster_by`.
    pub cluster_by: Option<Vec<String>>,
}

impl Target {
    /// A table called `name` with the user's columns, partitions and clustering.
    pub fn table(&self, name: impl Into<String>) -> Table {
        let (partitioning, cluster_by) = (self.partitioning.clone(), self.cluster_by.clone());
        Table { partitioning, cluster_by, ..Table::new(name, self.columns.clone()) }
    }

    pub(crate) fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| self.key.contains(&column.name))
    }

    /// The user's column that `name` means, in any letter case.
    pub fn column(&self, name: &str) -> Result<&Column> {
        find_column(&self.columns, name)
            .ok_or_else(|| Error::refused(format!("{} has no column {}", quoted(&self.name), quoted(name))))
    }
}

/// A batch that has been read and staged.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Batch {
    /// The target's columns, then [`DELETED`](crate::plan::DELETED) and [`ROW`](crate::plan::ROW).
    pub rows: Query,
    /// The partitions that the user named or, if none, those that the rows lie in.
    pub partitions: Option<PartitionSet>,
    /// Whether any row is a delete.
    pub has_deletes: bool,
    /// True only if no key occurs twice. It may be false even so.
    pub keys_are_unique: bool,
}

/// A request to compact.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compaction {
    /// The partitions that the user named, if any.
    pub partitions: Option<PartitionSet>,
    /// The present.
    pub now: SystemTime,
}
