//! The contract of a strategy, and the values that it is given. None of them holds a row or a connection,
//! so a plan can be tested without a sink.

use std::{collections::BTreeMap, time::SystemTime};

use crate::{
    Error, Result,
    data::{Column, ColumnType, find_column},
    error::quoted,
    plan::{DELETED, Layout, PartitionSet, Partitioning, Plan, Query, ROW, Table},
    spec::{TargetSpec, suggest},
};

/// Says what a batch does to a target, and leaves the how to the sink.
///
/// A strategy is pure: equal arguments give equal results, with no I/O, clock or randomness. The runner
/// may call it several times for one batch, and prints its plans without running them.
///
/// The type itself holds the options under `strategy:`. Register it with a
/// [`StrategyPlugin`](crate::StrategyPlugin).
///
/// ```
/// use mergeline_core::{
///     Batch, Intake, Result, Strategy, StrategyPlugin, Target, inventory,
///     plan::{Layout, Plan, Tally, Write},
///     spec::TargetSpec,
/// };
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct KeepAll {}
///
/// impl Strategy for KeepAll {
///     fn intake(&self, target: &TargetSpec) -> Result<Intake> {
///         Ok(Intake::new(&target.table))
///     }
///
///     fn layout(&self, target: &Target) -> Result<Layout> {
///         Ok(Layout::new([target.table(&target.name)]))
///     }
///
///     fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
///         let insert = Write::Insert(target.table(&target.name), batch.rows.clone());
///         Ok(Plan::default().write(insert, Tally::Rows))
///     }
/// }
///
/// inventory::submit! { StrategyPlugin::new::<KeepAll>("keep-all", "Keeps every row", "type: keep-all") }
/// ```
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
    /// Binds the names in a pipeline's options to `columns`.
    pub(crate) fn new(spec: &TargetSpec, intake: &Intake, columns: Vec<Column>) -> Result<Self> {
        let key = if intake.keyed { &spec.primary_key[..] } else { &[] };
        let partitioning = (spec.partition_by.as_ref())
            .map(|by| Partitioning::new(by, named_column(&columns, "partition_by", &by.field)?.clone()));
        let cluster_by = spec.cluster_by.as_ref().map(|names| comparable(&columns, "cluster_by", names));
        Ok(Self {
            name: spec.table.clone(),
            key: comparable(&columns, "primary_key", key)?,
            order_by: comparable(&columns, "order_by", intake.order_by.as_slice())?.pop(),
            partitioning: partitioning.transpose()?,
            cluster_by: cluster_by.transpose()?,
            columns,
        })
    }

    /// The partitions that `--partition` names, if it was given.
    pub(crate) fn named_partitions(&self, names: &[impl AsRef<str>]) -> Result<Option<PartitionSet>> {
        if names.is_empty() {
            return Ok(None);
        }
        let by = self
            .partitioning
            .as_ref()
            .ok_or_else(|| Error::usage("--partition needs `target.partition_by`"))?;
        let partitions = names.iter().map(|name| by.named(name.as_ref())).collect::<Result<Vec<_>>>()?;
        Ok(Some(PartitionSet::new(by, partitions)))
    }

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

/// The column that an `option` of the pipeline names.
pub(crate) fn named_column<'a>(columns: &'a [Column], option: &str, name: &str) -> Result<&'a Column> {
    find_column(columns, name).ok_or_else(|| {
        let advice = suggest(name, columns.iter().map(|column| &column.name));
        Error::refused(format!("`{option}` names {}, but there is no such column; {advice}", quoted(name)))
    })
}

/// `names` as `columns` spell them, for an `option` that compares their values.
fn comparable(columns: &[Column], option: &str, names: &[String]) -> Result<Vec<String>> {
    let mut spelled = Vec::new();
    for name in names {
        let Column { name, ty, .. } = named_column(columns, option, name)?;
        if !ty.is_comparable() {
            let message = format!("`{option}` names {}, whose type {ty} cannot be compared", quoted(name));
            return Err(
                Error::refused(message).with_hint("choose a column that is not json, an array or a struct")
            );
        }
        spelled.push(name.clone());
    }
    Ok(spelled)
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

impl Batch {
    /// A batch for a test of a plan. It has no deletes, and lies in the `partitions` that are named as
    /// `--partition` takes them.
    pub fn new(target: &Target, partitions: &[&str]) -> Result<Self> {
        let own = [Column::new(DELETED, ColumnType::Bool), Column::new(ROW, ColumnType::Int64)];
        let none = target.partitioning.as_ref().map(|by| PartitionSet::new(by, []));
        Ok(Self {
            rows: Query::staged("batch", &[&target.columns[..], &own].concat()),
            partitions: target.named_partitions(partitions)?.or(none),
            has_deletes: false,
            keys_are_unique: false,
        })
    }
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

impl Compaction {
    /// A request to compact the `partitions` that are named as `--partition` takes them or, with none, all.
    pub fn new(target: &Target, partitions: &[&str], now: SystemTime) -> Result<Self> {
        Ok(Self { partitions: target.named_partitions(partitions)?, now })
    }
}
