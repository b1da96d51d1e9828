//! A merge as separate statements for its deletes and its other rows, so that each has a count.

use mergeline_core::{
    Result,
    data::Column,
    plan::{Expr, Merge, Node, Table},
};

use super::{
    column_list,
    script::{Builder, Role},
};
use crate::{Bindings, Dialect, Renderer, comma_list, parenthesized};

/// The pieces from which a dialect builds a merge. The stored row is `t`, and the incoming one `s`.
pub struct MergeParts<'a> {
    dialect: &'a dyn Dialect,
    renderer: &'a Renderer<'a>,
    merge: &'a Merge,
    pub target: &'a Table,
    pub table: String,
    /// The incoming rows in question: the deletes, or the others.
    pub source: String,
    /// That the two rows have one key.
    pub on: String,
    /// That the incoming row wins.
    pub wins: String,
}

/// How an engine writes a merge's rows.
#[derive(Default)]
pub struct Upsert {
    /// Statements that make room, and whose counts mean nothing.
    pub before: Vec<String>,
    /// The statements whose counts add up to the rows written.
    pub writes: Vec<String>,
    /// Statements that clean up.
    pub after: Vec<String>,
}

impl MergeParts<'_> {
    /// The table's columns.
    pub fn columns(&self) -> String {
        column_list(self.dialect, &self.target.columns)
    }

    /// `columns` of the row called `alias`.
    pub fn values<'c>(&self, alias: &str, columns: impl IntoIterator<Item = &'c String>) -> String {
        comma_list(columns.into_iter().map(|name| format!("{alias}.{}", self.dialect.identifier(name))))
    }

    /// All of the table's columns, from the incoming row.
    pub fn row(&self) -> String {
        self.values("s", self.target.columns.iter().map(|column| &column.name))
    }

    /// `a = alias.a, …` for the columns outside the key or, if there are none, for those in it.
    pub fn assignments(&self, alias: &str) -> String {
        let (key, others): (Vec<&Column>, Vec<&Column>) =
            self.target.columns.iter().partition(|column| self.target.key.contains(&column.name));
        let names = if others.is_empty() { key } else { others }
            .into_iter()
            .map(|c| self.dialect.identifier(&c.name));
        comma_list(names.map(|name| format!("{name} = {alias}.{name}")))
    }

    /// Whether a stored row can ever outrank an incoming one.
    pub fn can_lose(&self) -> bool {
        self.merge.only_if.is_some()
    }

    /// [`wins`](Self::wins) for an incoming row called `alias` that has only the table's columns,
    /// if the condition needs no others.
    pub fn wins_as(&self, alias: &str) -> Option<String> {
        wins(
            self.renderer,
            self.dialect,
            self.merge,
            self.target,
            &Bindings::of(self.dialect, alias, &self.target.columns),
        )
        .ok()
    }
}

fn wins(
    renderer: &Renderer<'_>,
    dialect: &dyn Dialect,
    merge: &Merge,
    table: &Table,
    incoming: &Bindings,
) -> Result<String> {
    let condition = merge.only_if.clone().unwrap_or(Expr::All(Vec::new()));
    renderer.pair_expr(&condition, incoming, &Bindings::of(dialect, "t", &table.columns))
}

impl Builder<'_> {
    pub(super) fn merge(&mut self, table: &Table, merge: &Merge, writes: Role, deletes: Role) -> Result<()> {
        // Several statements read the rows: they must not see each other's work, or sort again.
        let must_be_kept = merge.rows.reads(&|node| match node {
            Node::Scan(scanned) => scanned.name == table.name || !scanned.unique,
            Node::Window { .. } | Node::Latest { .. } | Node::Aggregate { .. } => true,
            _ => false,
        });
        let rows = if must_be_kept { self.set_aside(&merge.rows)? } else { merge.rows.clone() };
        let (dialect, renderer) = (self.dialect, &self.renderer);
        let incoming = Bindings::of(dialect, "s", rows.columns());
        let parts = |filter: Option<Expr>| -> Result<MergeParts<'_>> {
            let source =
                renderer.query(&filter.into_iter().fold(rows.clone(), |rows, test| rows.filter(test)))?;
            Ok(MergeParts {
                dialect,
                renderer,
                merge,
                target: table,
                table: dialect.table(&table.name),
                source: parenthesized(&source),
                on: Bindings::of(dialect, "t", &table.columns).matches(&incoming, &table.key)?,
                wins: wins(renderer, dialect, merge, table, &incoming)?,
            })
        };
        let delete = merge.delete_when.as_ref().map(|test| parts(Some(test.clone())));
        let delete = delete.transpose()?.map(|parts| dialect.delete_matches(&parts));
        let upsert = dialect.upsert(&parts(merge.delete_when.clone().map(|test| !test))?);
        let statements = (delete.into_iter().map(|sql| (sql, deletes)))
            .chain(upsert.before.into_iter().map(|sql| (sql, Role::Plain)))
            .chain(upsert.writes.into_iter().map(|sql| (sql, writes)))
            .chain(upsert.after.into_iter().map(|sql| (sql, Role::Plain)));
        statements.for_each(|(sql, role)| self.push(sql, role));
        Ok(())
    }
}
