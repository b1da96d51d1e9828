//! The two batches of a bulk test, and the rows that they must leave.

use std::collections::BTreeSet;

use mergeline_core::{
    Error, Result,
    data::{Column, Row, Value},
};

use super::{
    chunks::Chunks,
    dataset::{Dataset, FIXED_COLUMNS, parse},
};
use crate::{
    model::{Change, Model},
    snapshot::{Snapshot, comparable_text},
};

/// How many columns with a wrong value an error names.
const SHOWN_COLUMNS: usize = 5;

/// A first load, then changes of every kind to it. A key has each version at most once.
pub(super) struct Batches<'a> {
    dataset: &'a Dataset,
    changes: [Vec<Change>; 2],
}

/// The rows that readers must see, by key and version.
pub(super) struct Expected {
    columns: Vec<Column>,
    rows: Vec<Row>,
    has_null_arrays: bool,
}

impl<'a> Batches<'a> {
    pub(super) fn new(dataset: &'a Dataset) -> Self {
        let first = (0..dataset.keys).map(|key| change(dataset, key, 1, false, key % 4));
        // The last keys are new. The fourth day gets no change, so partition-replace must leave it.
        let second = (0..dataset.keys + dataset.keys.div_ceil(5)).flat_map(|key| {
            changes_to(key).iter().map(move |&(version, is_delete)| {
                change(dataset, key, version, is_delete, (key + u32::from(version)) % 3)
            })
        });
        Self { dataset, changes: [first.collect(), second.collect()] }
    }

    /// All columns of the batches, the delete column included.
    pub(super) fn columns(&self) -> Vec<Column> {
        let fixed = FIXED_COLUMNS.map(|(name, ty)| Column::new(name, ty));
        fixed.into_iter().chain(self.dataset.columns.iter().cloned()).collect()
    }

    /// The batch `at`, as a source.
    pub(super) fn chunks(&self, at: usize) -> Result<Chunks> {
        Chunks::new(format!("batch {}", at + 1), self.columns(), &self.rows_of(self.changes[at].iter())?)
    }

    /// What a keyed strategy shows after both batches.
    pub(super) fn merged(&self, is_partial: bool) -> Result<Expected> {
        let mut model = Model { is_ordered: true, is_partial, ..Model::default() };
        self.changes.iter().for_each(|batch| model.apply(batch));
        let mut expected = self.expect(model.rows())?;
        let delete_column = FIXED_COLUMNS.len() - 1;
        expected.columns.remove(delete_column);
        expected.rows.iter_mut().for_each(|row| drop(row.remove(delete_column)));
        Ok(expected)
    }

    /// What partition-replace shows after both batches. To it, a delete is a row like any other.
    pub(super) fn replaced(&self) -> Result<Expected> {
        let [first, second] = &self.changes;
        let days: BTreeSet<_> = second.iter().map(|change| &change.values[0]).collect();
        self.expect(first.iter().filter(|change| !days.contains(&change.values[0])).chain(second))
    }

    fn expect<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Result<Expected> {
        let mut rows = self.rows_of(changes)?;
        rows.sort_by_key(key_and_version);
        Ok(Expected { columns: self.columns(), rows, has_null_arrays: self.dataset.has_null_arrays })
    }

    fn rows_of<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Result<Vec<Row>> {
        let (columns, mut rows) = (self.columns(), Vec::new());
        for change in changes {
            let cells = columns.iter().zip(cells(change));
            let row =
                cells.map(|(column, cell)| cell.map_or(Ok(Value::Null), |json| parse(&json, &column.ty)));
            rows.push(row.collect::<Result<Row>>()?);
        }
        Ok(rows)
    }
}

/// The versions that the second batch has of `key`, in its order, each with whether it is a delete.
fn changes_to(key: u32) -> &'static [(u8, bool)] {
    match key % 7 {
        0 | 1 => &[(2, false)],
        2 => &[(3, false), (2, false)],
        3 => &[(2, true)],
        4 => &[(2, true), (3, false)],
        // Older than what the table has.
        5 => &[(0, false)],
        _ => &[],
    }
}

fn change(dataset: &Dataset, key: u32, version: u8, is_delete: bool, day: u32) -> Change {
    let day = Some(format!("\"2025-03-0{}\"", day + 1));
    let values = [day].into_iter().chain(dataset.cells(key, version)).collect();
    Change { key: (key, 0), version, is_delete, values }
}

/// A change's cells as JSON, in the order of [`Batches::columns`].
fn cells(change: &Change) -> impl Iterator<Item = Option<String>> {
    let Change { key: (key, _), version, is_delete, values } = change;
    let fixed =
        [Some(key.to_string()), Some(version.to_string()), values[0].clone(), Some(is_delete.to_string())];
    fixed.into_iter().chain(values[1..].iter().cloned())
}

fn key_and_version(row: &Row) -> (Option<i64>, Option<i64>) {
    (row[0].as_i64(), row[1].as_i64())
}

impl Expected {
    /// Fails with each column's first value that `found` has otherwise. A diff of such rows would be unreadable.
    pub(super) fn check(&self, mut found: Snapshot) -> Result<()> {
        if let Some((wanted, found)) = self.columns.iter().zip(&found.columns).find(|(a, b)| a.name != b.name)
        {
            return Err(Error::refused(format!(
                "found the column `{}` in place of `{}`",
                found.name, wanted.name
            )));
        }
        let sizes = [(&self.rows, &self.columns), (&found.rows, &found.columns)]
            .map(|(rows, columns)| format!("{} rows of {} columns", rows.len(), columns.len()));
        if sizes[0] != sizes[1] {
            return Err(Error::refused(format!("expected {}, but found {}", sizes[0], sizes[1])));
        }
        found.rows.sort_by_key(key_and_version);
        let wrong = (0..self.columns.len()).filter_map(|at| self.first_difference(at, &found.rows));
        match wrong.take(SHOWN_COLUMNS).collect::<Vec<_>>() {
            wrong if wrong.is_empty() => Ok(()),
            wrong => Err(Error::refused(wrong.join("; "))),
        }
    }

    /// The first value of the column `at` that the sorted rows `found` have otherwise.
    fn first_difference(&self, at: usize, found: &[Row]) -> Option<String> {
        let (wanted, found) =
            self.rows.iter().zip(found).find(|(wanted, found)| !self.is_same(&wanted[at], &found[at]))?;
        let Column { name, ty, .. } = &self.columns[at];
        Some(format!("id {}: `{name}` ({ty}) should be {:?}, but is {:?}", wanted[0], wanted[at], found[at]))
    }

    fn is_same(&self, wanted: &Value, found: &Value) -> bool {
        match (wanted, found) {
            _ if wanted == found => true,
            (Value::Float64(wanted), Value::Float64(found)) => wanted.is_nan() && found.is_nan(),
            // To JSON, `22` and `22.0` are one number.
            (Value::Json(a), Value::Json(b)) if let Ok(number) = a.parse::<f64>() => b.parse() == Ok(number),
            (Value::Json(_), Value::Json(_)) => comparable_text(wanted) == comparable_text(found),
            (Value::Null, Value::Array(items)) => !self.has_null_arrays && items.is_empty(),
            (Value::Array(wanted), Value::Array(found)) => {
                wanted.len() == found.len() && wanted.iter().zip(found).all(|(a, b)| self.is_same(a, b))
            }
            (Value::Struct(wanted), Value::Struct(found)) => {
                wanted.len() == found.len()
                    && wanted.iter().zip(found).all(|(a, b)| a.0 == b.0 && self.is_same(&a.1, &b.1))
            }
            _ => false,
        }
    }
}
