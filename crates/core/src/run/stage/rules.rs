//! What a target demands of rows that were read well: the columns that they must have, where NULL will
//! not do, and which values the table would change. A value is never rounded or cut to fit.

use std::collections::BTreeMap;

use arrow_array::{
    Array, ArrayRef, BooleanArray, RecordBatch,
    cast::AsArray,
    types::{Float64Type, Int64Type},
};
use arrow_buffer::BooleanBuffer;

use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, same_name},
    error::{listed, quoted},
    plan::Partitioning,
    run::target::Resolved,
    sink::ValueCheck,
    spec::{OnMissingColumn, Pipeline},
    strategy::named_column,
};

/// The reason for each bad row, by its place in a chunk.
pub(super) type Faults = BTreeMap<usize, String>;

pub(super) struct Rules {
    /// What the source is asked for: the target's columns, then the delete column unless it is one of them.
    pub columns: Vec<Column>,
    /// One for each of the target's columns.
    demands: Vec<Demands>,
    delete_column: Option<usize>,
    target_name: String,
    /// Whether a batch may lack columns that are not required.
    may_lack: bool,
    value_check: ValueCheck,
}

/// What one of the target's columns demands.
struct Demands {
    /// Why no row may leave it NULL.
    required: Option<String>,
    /// Whether the table refuses NULL, which a delete need not heed.
    not_null: bool,
    is_order_by: bool,
    is_partition: bool,
}

impl Rules {
    pub(super) fn new(pipeline: &Pipeline, resolved: &Resolved, value_check: ValueCheck) -> Result<Self> {
        let target = &resolved.destination.target;
        let required = required_columns(pipeline, target)?;
        let not_null = resolved.stored.relations.home(pipeline).map_or(&[][..], |home| &home.not_null);
        let demands = target.columns.iter().map(|Column { name, .. }| Demands {
            required: required.iter().find(|(needed, _)| needed == name).map(|(_, reason)| reason.clone()),
            not_null: !pipeline.intake.sparse && not_null.contains(name),
            is_order_by: target.order_by.as_ref() == Some(name),
            is_partition: target.partitioning.as_ref().is_some_and(|by| by.column.name == *name),
        });
        let mut columns = target.columns.clone();
        let delete_column =
            pipeline.intake.delete_column.as_ref().map(|name| find_or_add_flag(&mut columns, name));
        Ok(Self {
            demands: demands.collect(),
            delete_column: delete_column.transpose()?,
            columns,
            target_name: target.name.clone(),
            may_lack: pipeline.intake.sparse
                || pipeline.target.on_missing_column == OnMissingColumn::FillNull,
            value_check,
        })
    }

    pub(super) fn has_delete_column(&self) -> bool {
        self.delete_column.is_some()
    }

    /// Why no row may leave the column at `at` NULL, if that is so.
    pub(super) fn why_required(&self, at: usize) -> Option<&str> {
        self.demands.get(at)?.required.as_deref()
    }

    /// Refuses a batch, or one file of it, that lacks columns which it must have.
    pub(super) fn check_absent(&self, absent: &[String], only_deletes: bool) -> Result<()> {
        let mut missing = Vec::new();
        for (at, (Column { name, .. }, demands)) in self.columns.iter().zip(&self.demands).enumerate() {
            match &demands.required {
                _ if !absent.contains(name) || self.delete_column == Some(at) => {}
                Some(reason) => {
                    return Err(Error::refused(format!(
                        "the column {} is missing, but {reason}",
                        quoted(name)
                    )));
                }
                None => missing.push((name, demands.not_null)),
            }
        }
        if missing.is_empty() || only_deletes || self.may_lack {
            return Ok(());
        }
        let hint = match missing.iter().find(|(_, not_null)| *not_null) {
            Some((name, _)) => format!("add them to the batch; the table refuses NULL in {}", quoted(name)),
            None => "add them, or set `on_missing_column: fill_null` to store NULL in them".into(),
        };
        let (table, names) = (quoted(&self.target_name), listed(missing.iter().map(|(name, _)| name)));
        Err(Error::refused(format!("the batch lacks columns of {table}: {names}")).with_hint(hint))
    }

    /// Which rows are deletes. A NULL flag is false.
    pub(super) fn deletes(&self, rows: &RecordBatch) -> BooleanBuffer {
        let Some(flags) = self.delete_column.map(|at| rows.column(at)) else {
            return BooleanBuffer::new_unset(rows.num_rows());
        };
        let set = match flags.as_primitive_opt::<Int64Type>() {
            Some(numbers) => BooleanArray::from_unary(numbers, |n| n != 0).values().clone(),
            None => flags.as_boolean().values().clone(),
        };
        flags.nulls().map_or_else(|| set.clone(), |present| &set & present.inner())
    }

    /// The first fault of each row that has one.
    pub(super) fn faults(&self, rows: &RecordBatch) -> Faults {
        let (mut faults, deletes) = (Faults::new(), self.deletes(rows));
        for (at, array) in rows.columns().iter().enumerate().take(self.demands.len()) {
            self.add_null_faults(at, array, &deletes, &mut faults);
            self.add_value_faults(at, array, &mut faults);
        }
        faults
    }

    fn add_null_faults(&self, at: usize, array: &ArrayRef, deletes: &BooleanBuffer, faults: &mut Faults) {
        let (reason, nulls) = match (&self.demands[at], array.nulls().map(|present| !present.inner())) {
            (Demands { required: Some(reason), .. }, Some(nulls)) => (reason.as_str(), nulls),
            (Demands { not_null: true, .. }, Some(nulls)) => {
                ("the table refuses NULL there", &nulls & &!deletes)
            }
            _ => return,
        };
        let name = quoted(&self.columns[at].name);
        for row in nulls.set_indices() {
            faults.entry(row).or_insert_with(|| format!("column {name} is NULL, but {reason}"));
        }
    }

    /// Finds the values of the column at `at` that the sink or the table would change.
    pub(super) fn add_value_faults(&self, at: usize, array: &ArrayRef, faults: &mut Faults) {
        let (column, demands) = (&self.columns[at], &self.demands[at]);
        let mut found: Vec<(usize, String)> = Vec::new();
        if let Some(floats) = array.as_primitive_opt::<Float64Type>().filter(|_| demands.required.is_some()) {
            let unordered = present(array).filter(|&row| floats.value(row).is_nan());
            found.extend(unordered.map(|row| (row, "cannot be compared".into())));
        }
        if let Some(native) = column.native.as_ref().filter(|native| !native.bounds.is_empty()) {
            let misfits = present(array).filter(|&row| {
                !native.bounds.iter().all(|bound| bound.holds(&column.ty.value_at(array, row)))
            });
            found.extend(misfits.map(|row| (row, format!("does not fit the table's type {}", native.name))));
        }
        if demands.is_partition && column.ty == ColumnType::String {
            let phrase = "does not start with a date such as 2025-03-01, so it has no partition";
            let undated = present(array)
                .filter(|&row| Partitioning::position(&column.ty.value_at(array, row)).is_none());
            found.extend(undated.map(|row| (row, phrase.into())));
        }
        found.extend((self.value_check)(column, demands.is_order_by, array));
        for (row, phrase) in found {
            faults.entry(row).or_insert_with(|| {
                let value = quoted(column.ty.value_at(array, row).to_string());
                format!("column {}: {value} {phrase}", quoted(&column.name))
            });
        }
    }
}

/// The rows that are not NULL.
fn present(array: &ArrayRef) -> impl Iterator<Item = usize> {
    (0..array.len()).filter(|&row| array.is_valid(row))
}

/// The columns that no row may leave NULL, each with the reason.
fn required_columns(pipeline: &Pipeline, target: &Target) -> Result<Vec<(String, String)>> {
    let mut required: Vec<_> =
        target.key.iter().map(|name| (name.clone(), "it is in the primary key".into())).collect();
    required.extend(target.order_by.clone().map(|name| (name, "it is the `order_by`".into())));
    for name in &pipeline.intake.required {
        let reason = format!("{} needs it in every row here, also in a delete", pipeline.strategy_name());
        required.push((named_column(&target.columns, "strategy", name)?.name.clone(), reason));
    }
    Ok(required)
}

/// The place of the delete column `name` among `columns`, to which it is added unless the table stores it.
fn find_or_add_flag(columns: &mut Vec<Column>, name: &str) -> Result<usize> {
    let Some(at) = columns.iter().position(|column| same_name(&column.name, name)) else {
        columns.push(Column::new(name, ColumnType::Bool));
        return Ok(columns.len() - 1);
    };
    match &columns[at] {
        Column { ty: ColumnType::Bool | ColumnType::Int64, .. } => Ok(at),
        Column { name, ty, .. } => {
            Err(Error::refused(format!("the `delete_column` {} is a {ty} in the table", quoted(name)))
                .with_hint("it must be a bool or an integer; rename or drop that column"))
        }
    }
}
