//! Plans: checks, then writes.

use super::{Expr, PartitionSet, Query, Table};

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
}

impl Write {
    /// The table that changes.
    pub fn table(&self) -> &Table {
        let (Self::Insert(table, _) | Self::Replace(table, ..) | Self::Merge(table, _)) = self;
        table
    }

    /// The incoming rows.
    pub fn rows(&self) -> &Query {
        let (Self::Insert(_, rows) | Self::Replace(_, _, rows) | Self::Merge(_, Merge { rows, .. })) = self;
        rows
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
    /// A promise that every stored row with an incoming key lies in these partitions.
    /// Without it, a sink that prunes partitions looks the keys up first.
    pub within: Option<PartitionSet>,
}

impl Merge {
    /// A merge in which every incoming row wins.
    pub fn new(rows: Query) -> Self {
        Self { rows, delete_when: None, only_if: None, within: None }
    }
}

/// What the rows that a write touches mean for the report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tally {
    /// Bookkeeping, which is not reported.
    Nothing,
    /// They count as written and deleted.
    Rows,
    /// As `Rows`, and each row of the batch that neither wrote nor deleted one counts as stale.
    Changes,
}

/// A write, and how it is reported.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The write.
    pub write: Write,
    /// What its rows mean for the report.
    pub tally: Tally,
}

/// A condition for a commit. It sees the tables as they were before, and one not yet made as empty.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// What is wrong if there are violations.
    pub problem: String,
    /// What the user can do then.
    pub hint: String,
    /// The rows that must not exist. The error shows the first few.
    pub violations: Query,
}

impl Check {
    /// A check that `violations` is empty.
    pub fn new(problem: impl Into<String>, hint: impl Into<String>, violations: Query) -> Self {
        Self { problem: problem.into(), hint: hint.into(), violations }
    }
}

/// The effect of a load on the current rows, in the user's columns. Each query is evaluated like a
/// [`Check`], and only if one of the user's checks needs it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Preview {
    /// The rows whose keys or partitions the batch does not touch.
    pub kept: Query,
    /// The rows of the keys or partitions that it touches, as they are.
    pub outgoing: Query,
    /// The same, as they will be.
    pub incoming: Query,
}

/// Checks and writes that take effect together or not at all. The default does nothing.
///
/// Order a compaction's writes so that readers see the same rows after each of them: a sink with no
/// transactions applies them one by one.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The checks.
    pub checks: Vec<Check>,
    /// The writes, in order.
    pub steps: Vec<Step>,
    /// What the user's `checks:` look at. Without it, they see only the batch's rows.
    pub preview: Option<Preview>,
}

impl Plan {
    /// Adds a check.
    #[must_use]
    pub fn check(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    /// Adds a write.
    #[must_use]
    pub fn write(mut self, write: Write, tally: Tally) -> Self {
        self.steps.push(Step { write, tally });
        self
    }

    /// Sets the [`preview`](Self::preview).
    #[must_use]
    pub fn previewed(self, kept: Query, outgoing: Query, incoming: Query) -> Self {
        Self { preview: Some(Preview { kept, outgoing, incoming }), ..self }
    }
}
