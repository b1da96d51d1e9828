//! The changes that a plan can make to a table.

use super::{Expr, PartitionSet, Query, Table, any_differs, col};

/// One change to one table. Its rows must have the table's columns, which are matched by name.
/// They may read any table, this one included, and see it as the earlier writes left it.
///
/// The stored table may have further columns, which [fill themselves](crate::sink::Relation::defaults).
/// A new row gets their defaults, and a row that a merge replaces keeps its values in them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a plan has a handful of writes")]
pub enum Write {
    /// Adds the rows.
    Insert(Table, Query),
    /// Removes the rows in the scope, and adds the given ones, which must all lie in it.
    Replace(Table, Scope, Query),
    /// Replaces, adds and removes rows by key.
    Merge(Table, Merge),
    /// Removes the rows that match.
    Delete(Table, Matching),
}

impl Write {
    /// The table that changes.
    pub fn table(&self) -> &Table {
        let (Self::Insert(table, _)
        | Self::Replace(table, ..)
        | Self::Merge(table, _)
        | Self::Delete(table, _)) = self;
        table
    }

    /// The incoming rows or, for a delete, those to match.
    pub fn rows(&self) -> &Query {
        match self {
            Self::Insert(_, rows) | Self::Replace(_, _, rows) => rows,
            Self::Merge(_, Merge { rows, .. }) | Self::Delete(_, Matching { rows, .. }) => rows,
        }
    }

    /// The same write with other [`rows`](Self::rows).
    #[must_use]
    pub fn with_rows(mut self, new: Query) -> Self {
        match &mut self {
            Self::Insert(_, rows) | Self::Replace(_, _, rows) => *rows = new,
            Self::Merge(_, Merge { rows, .. }) | Self::Delete(_, Matching { rows, .. }) => *rows = new,
        }
        self
    }
}

/// Some rows of a table.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Scope {
    /// All of them.
    Everything,
    /// Those in these partitions.
    Partitions(PartitionSet),
    /// Those for which this is true.
    Where(Expr),
}

impl Scope {
    /// The condition on a row, unless the scope is everything.
    pub fn predicate(&self) -> Option<Expr> {
        match self {
            Self::Everything => None,
            Self::Partitions(partitions) => Some(Expr::InPartitions(partitions.clone())),
            Self::Where(predicate) => Some(predicate.clone()),
        }
    }
}

/// Applies at most one incoming row to each key of a table that is [unique](Table::unique_by).
/// An incoming row replaces the whole stored row, or is added if there is none.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Merge {
    /// The incoming rows: no key twice, and none NULL. They may have more columns than the table.
    pub rows: Query,
    /// Where this is true of an incoming row, the stored row is removed and nothing is added.
    /// It must not be NULL.
    pub delete_when: Option<Expr>,
    /// A stored row ([`other`](super::other)) is replaced or removed only where this is true.
    pub only_if: Option<Expr>,
    /// Whether a stored row is left alone if the incoming one has the same values. It then does not count
    /// as written.
    pub skips_identical: bool,
    /// A promise that every stored row with an incoming key lies in these partitions.
    /// Without it, a sink that prunes partitions looks the keys up first.
    pub within: Option<PartitionSet>,
}

impl Merge {
    /// A merge in which every incoming row wins.
    pub fn new(rows: Query) -> Self {
        Self { rows, delete_when: None, only_if: None, skips_identical: false, within: None }
    }

    /// What must hold for an incoming row that is no delete to replace a stored row of `table`.
    pub fn replaces_if(&self, table: &Table) -> Option<Expr> {
        let values = table.columns.iter().filter(|column| !table.key.contains(&column.name));
        let differs = self.skips_identical.then(|| any_differs(values));
        self.only_if.clone().into_iter().chain(differs).reduce(Expr::and)
    }
}

/// The stored rows in a `scope` whose `values` are those of one of the `rows`. NULL matches nothing.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Matching {
    /// Where to look.
    pub scope: Scope,
    /// What a stored row is known by: one value for each column of `rows`, and at least one.
    pub values: Vec<Expr>,
    /// What to look for.
    pub rows: Query,
}

impl Matching {
    /// The stored rows, wherever they are, that equal one of `rows` in all of its columns.
    pub fn new(rows: Query) -> Self {
        let values = rows.columns().iter().map(|column| col(&column.name)).collect();
        Self { scope: Scope::Everything, values, rows }
    }
}
