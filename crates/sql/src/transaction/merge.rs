//! The pieces of a merge. Its deletes and its other rows get separate statements, so that each has a count.

use mergeline_core::{
    Result,
    data::Column,
    plan::{Expr, Query, Table},
    sink::Relation,
};

use crate::{Bindings, Dialect, Renderer, comma_list, parenthesized};

/// The pieces from which a dialect builds a merge. The stored row is `t`, and the incoming one `s`.
pub struct MergeParts<'a> {
    dialect: &'a dyn Dialect,
    renderer: &'a Renderer<'a>,
    /// What must hold for an incoming row to win, if anything.
    condition: Option<Expr>,
    /// The table as it was found, unless it is new.
    stored: Option<&'a Relation>,
    /// The table, with the columns that the merge writes.
    pub target: &'a Table,
    /// Its name in SQL.
    pub table: String,
    /// The incoming rows in question, in parentheses: the deletes, or the others.
    pub source: String,
    /// That the two rows have one key.
    pub on: String,
    /// That the incoming row wins.
    pub wins: String,
}

/// How an engine writes a merge's rows.
#[derive(Debug)]
#[non_exhaustive]
pub struct Upsert {
    /// Statements that make room, and whose counts mean nothing.
    pub before: Vec<String>,
    /// The statements whose counts add up to the rows written.
    pub writes: Vec<String>,
    /// Statements that clean up.
    pub after: Vec<String>,
}

impl Upsert {
    /// One that has only `writes`.
    pub fn new(writes: Vec<String>) -> Self {
        Self { before: Vec::new(), writes, after: Vec::new() }
    }
}

impl<'a> MergeParts<'a> {
    pub(super) fn new(
        dialect: &'a dyn Dialect,
        renderer: &'a Renderer<'a>,
        target: &'a Table,
        stored: Option<&'a Relation>,
        condition: Option<Expr>,
        rows: &Query,
    ) -> Result<Self> {
        let old = Bindings::of(dialect, "t", &target.columns);
        let new = Bindings::of(dialect, "s", rows.columns());
        Ok(Self {
            dialect,
            renderer,
            stored,
            target,
            table: dialect.table(&target.name),
            source: parenthesized(&renderer.query(rows)?),
            on: old.matches(&new, &target.key)?,
            wins: renderer.pair_expr(&or_always(&condition), &new, &old)?,
            condition,
        })
    }

    /// The columns that the merge writes.
    pub fn columns(&self) -> String {
        column_list(self.dialect, &self.target.columns)
    }

    /// `columns` of the row called `alias`.
    pub fn values<'c>(&self, alias: &str, columns: impl IntoIterator<Item = &'c String>) -> String {
        comma_list(columns.into_iter().map(|name| format!("{alias}.{}", self.dialect.identifier(name))))
    }

    /// The incoming row's values for [`columns`](Self::columns).
    pub fn row(&self) -> String {
        self.values("s", self.target.columns.iter().map(|column| &column.name))
    }

    /// `a = alias.a, …` for the columns outside the key or, if there are none, for those in it.
    pub fn assignments(&self, alias: &str) -> String {
        let (key, others): (Vec<&Column>, Vec<&Column>) =
            self.target.columns.iter().partition(|column| self.target.key.contains(&column.name));
        let assigned = if others.is_empty() { key } else { others };
        let names = assigned.into_iter().map(|column| self.dialect.identifier(&column.name));
        comma_list(names.map(|name| format!("{name} = {alias}.{name}")))
    }

    /// Whether a stored row can ever stay although an incoming one has its key.
    pub fn can_lose(&self) -> bool {
        self.condition.is_some()
    }

    /// Whether the stored table has further columns. A replaced row must keep its values in them, so it
    /// cannot be deleted and inserted again.
    pub fn keeps_columns(&self) -> bool {
        let mut defaults = self.stored.iter().flat_map(|stored| &stored.defaults);
        defaults.any(|name| self.target.columns.iter().all(|written| written.name != *name))
    }

    /// [`wins`](Self::wins) for an incoming row called `alias` that has only the table's columns,
    /// if the condition needs no others.
    pub fn wins_as(&self, alias: &str) -> Option<String> {
        let [new, old] = [alias, "t"].map(|alias| Bindings::of(self.dialect, alias, &self.target.columns));
        self.renderer.pair_expr(&or_always(&self.condition), &new, &old).ok()
    }

    /// An `UPDATE` of the stored rows, then an `INSERT` of the new ones.
    pub fn update_then_insert(&self) -> Upsert {
        let Self { table, source, on, wins, .. } = self;
        let (assignments, columns, row) = (self.assignments("s"), self.columns(), self.row());
        Upsert::new(vec![
            format!("UPDATE {table} AS t SET {assignments}\nFROM {source} AS s\nWHERE {on}\n  AND {wins}"),
            format!(
                "INSERT INTO {table} ({columns})\nSELECT {row}\nFROM {source} AS s\n\
                 WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {on})"
            ),
        ])
    }
}

fn or_always(condition: &Option<Expr>) -> Expr {
    condition.clone().unwrap_or(Expr::All(Vec::new()))
}

pub(super) fn column_list(dialect: &dyn Dialect, columns: &[Column]) -> String {
    comma_list(columns.iter().map(|column| dialect.identifier(&column.name)))
}
