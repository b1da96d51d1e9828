//! A pipeline's target, with the names in its options bound to its columns.

use super::Intake;
use crate::{
    Error, Result,
    data::{Column, find_column},
    error::quoted,
    plan::{PartitionSet, Partitioning, Table},
    spec::{TargetSpec, suggest},
};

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
    /// The columns that [`Intake::then_by`] names.
    pub then_by: Vec<String>,
    /// The columns that [`Intake::replace_by`] names.
    pub replace_by: Vec<String>,
    /// The user's `partition_by`.
    pub partitioning: Option<Partitioning>,
    /// The user's `cluster_by`.
    pub cluster_by: Option<Vec<String>>,
    /// The columns in which `source.add` says how a row was loaded. They differ from run to run, so they
    /// do not tell whether the source has changed the row.
    pub provenance: Vec<String>,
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
            order_by: comparable(&columns, intake.order_option, intake.order_by.as_slice())?.pop(),
            then_by: comparable(&columns, intake.order_option, &intake.then_by)?,
            replace_by: comparable(&columns, "replace_by", &intake.replace_by)?,
            partitioning: partitioning.transpose()?,
            cluster_by: cluster_by.transpose()?,
            provenance: Vec::new(),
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

    /// The columns that order a key's changes: `order_by`, then `then_by`.
    pub fn version(&self) -> Vec<String> {
        self.order_by.iter().chain(&self.then_by).cloned().collect()
    }

    /// Those of the user's columns that are among `names`, in the table's order.
    pub fn columns_among(&self, names: &[String]) -> Vec<Column> {
        self.columns.iter().filter(|column| names.contains(&column.name)).cloned().collect()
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
