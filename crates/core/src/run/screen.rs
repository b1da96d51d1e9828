//! Finds the rows that were read well, but that the target cannot take.

use std::collections::BTreeMap;

use arrow_array::{
    Array, ArrayRef, BooleanArray, RecordBatch,
    cast::AsArray,
    types::{Float64Type, Int64Type},
};
use arrow_buffer::BooleanBuffer;

use super::columns;
use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, same_name},
    error::quoted,
    plan::Partitioning,
    sink::ValueCheck,
    spec::Pipeline,
};

/// The reason for each bad row.
pub(super) type Faults = BTreeMap<usize, String>;

pub(super) struct Screen {
    /// What the source is asked for: the target's columns, then the delete column unless it is one of them.
    pub columns: Vec<Column>,
    rules: Vec<Rules>,
    flag: Option<usize>,
    value_check: ValueCheck,
}

/// What one of the target's columns demands.
struct Rules {
    /// Why no row may leave it NULL.
    required: Option<String>,
    /// Whether the table refuses NULL, which a delete need not heed.
    not_null: bool,
    is_order_by: bool,
    is_partition: bool,
}

impl Screen {
    pub(super) fn new(
        pipeline: &Pipeline,
        target: &Target,
        not_null: &[String],
        value_check: ValueCheck,
    ) -> Result<Self> {
        let required = columns::required(pipeline, target)?;
        let rules = target.columns.iter().map(|Column { name, .. }| Rules {
            required: required.iter().find(|(needed, _)| needed == name).map(|(_, reason)| reason.clone()),
            not_null: !pipeline.intake.sparse && not_null.contains(name),
            is_order_by: target.order_by.as_ref() == Some(name),
            is_partition: target.partitioning.as_ref().is_some_and(|by| by.column.name == *name),
        });
        let mut columns = target.columns.clone();
        let flag = pipeline.intake.delete_column.as_ref().map(|name| {
            columns.iter().position(|column| same_name(&column.name, name)).unwrap_or_else(|| {
                columns.push(Column::new(name, ColumnType::Bool));
                columns.len() - 1
            })
        });
        if let Some(Column { name, ty, .. }) = flag.map(|at| &columns[at])
            && !matches!(ty, ColumnType::Bool | ColumnType::Int64)
        {
            return Err(Error::refused(format!(
                "the `delete_column` {} is a {ty} in the table",
                quoted(name)
            ))
            .with_hint("it must be a bool or an integer; rename or drop that column"));
        }
        Ok(Self { rules: rules.collect(), columns, flag, value_check })
    }

    pub(super) fn flag(&self) -> Option<&Column> {
        self.flag.map(|at| &self.columns[at])
    }

    /// Which rows are deletes. A NULL flag is false.
    pub(super) fn deletes(&self, rows: &RecordBatch) -> BooleanBuffer {
        let Some(flags) = self.flag.map(|at| rows.column(at)) else {
            return BooleanBuffer::new_unset(rows.num_rows());
        };
        let set = match flags.as_primitive_opt::<Int64Type>() {
            Some(numbers) => BooleanArray::from_unary(numbers, |n| n != 0).values().clone(),
            None => flags.as_boolean().values().clone(),
        };
        flags.nulls().map_or_else(|| set.clone(), |present| &set & present.inner())
    }

    pub(super) fn faults(&self, rows: &RecordBatch) -> Faults {
        let (mut faults, deletes) = (Faults::new(), self.deletes(rows));
        for (at, array) in rows.columns().iter().enumerate().take(self.rules.len()) {
            self.null_faults(at, array, &deletes, &mut faults);
            self.value_faults(at, array, &mut faults);
        }
        faults
    }

    fn null_faults(&self, at: usize, array: &ArrayRef, deletes: &BooleanBuffer, faults: &mut Faults) {
        let (reason, nulls) = match (&self.rules[at], array.nulls().map(|present| !present.inner())) {
            (Rules { required: Some(reason), .. }, Some(nulls)) => (reason.as_str(), nulls),
            (Rules { not_null: true, .. }, Some(nulls)) => {
                ("the table refuses NULL there", &nulls & &!deletes)
            }
            _ => return,
        };
        for row in nulls.set_indices() {
            faults.entry(row).or_insert_with(|| {
                format!("column {} is NULL, but {reason}", quoted(&self.columns[at].name))
            });
        }
    }

    /// Finds the values of the column at `at` that the sink or the table would change.
    pub(super) fn value_faults(&self, at: usize, array: &ArrayRef, faults: &mut Faults) {
        let (column, rules) = (&self.columns[at], &self.rules[at]);
        let value = |row| column.ty.value_at(array, row);
        let mut add = |row: usize, phrase: &str| {
            let reason =
                || format!("column {}: {} {phrase}", quoted(&column.name), quoted(value(row).to_string()));
            faults.entry(row).or_insert_with(reason);
        };
        let present = || (0..array.len()).filter(|&row| array.is_valid(row));
        if let Some(floats) = array.as_primitive_opt::<Float64Type>().filter(|_| rules.required.is_some()) {
            present()
                .filter(|&row| floats.value(row).is_nan())
                .for_each(|row| add(row, "cannot be compared"));
        }
        if let Some(native) = column.native.as_ref().filter(|native| !native.bounds.is_empty()) {
            let phrase = format!("does not fit the table's type {}", native.name);
            let misfits =
                present().filter(|&row| !native.bounds.iter().all(|bound| bound.holds(&value(row))));
            misfits.for_each(|row| add(row, &phrase));
        }
        if rules.is_partition && column.ty == ColumnType::String {
            let undated = present().filter(|&row| Partitioning::position(&value(row)).is_none());
            undated.for_each(|row| {
                add(row, "does not start with a date such as 2025-03-01, so it has no partition")
            });
        }
        for (row, phrase) in (self.value_check)(column, rules.is_order_by, array) {
            add(row, &phrase);
        }
    }
}
