//! One write as DML.

use mergeline_core::{
    Result,
    data::{Column, same_name},
    plan::{Expr, Merge, Node, PartitionSet, Query, Scope, Table, Write},
};

use super::{GoogleSql, dialect::every_partition};
use crate::{
    bigquery::{config::ReplaceWith, names::identifier},
    sql::{Bindings, Dialect, Renderer, comma_list, indent, parenthesized, unsupported},
};

pub(super) struct Dml<'a> {
    pub sql: &'a GoogleSql<'a>,
    pub renderer: Renderer<'a>,
}

impl Dml<'_> {
    pub(super) fn statements(&self, write: &Write) -> Result<Vec<String>> {
        match write {
            Write::Insert(table, rows) => Ok(vec![self.insert(table, rows)?]),
            Write::Replace(table, scope, rows) if self.takes_two(write) => {
                let filter = self.scope(table, scope)?.unwrap_or_else(|| "TRUE".into());
                let delete = format!("DELETE FROM {} AS stored\nWHERE {filter}", self.sql.path(&table.name));
                Ok(vec![delete, self.insert(table, rows)?])
            }
            Write::Replace(table, scope, rows) => Ok(vec![self.replace(table, scope, rows)?]),
            Write::Merge(table, merge) => Ok(vec![self.merge(table, merge)?]),
            _ => Err(unsupported(write)),
        }
    }

    /// Whether `write` is a `DELETE` and an `INSERT`. Rows that come from the table itself would be gone by then.
    pub(super) fn takes_two(&self, write: &Write) -> bool {
        let is_itself = |node: &Node| matches!(node, Node::Scan(table) if table.name == write.table().name);
        self.sql.config.replace_with == ReplaceWith::DeleteInsert
            && matches!(write, Write::Replace(..))
            && !write.rows().reads(&is_itself)
    }

    fn insert(&self, table: &Table, rows: &Query) -> Result<String> {
        let rows = self.renderer.query(&rows.clone().select(&table.columns))?;
        Ok(format!("INSERT INTO {}\n  ({})\n{rows}", self.sql.path(&table.name), names(&table.columns)))
    }

    /// With `ON FALSE` there is no join, and only the partitions that the last clause names are read.
    fn replace(&self, table: &Table, scope: &Scope, rows: &Query) -> Result<String> {
        let rows = rows.clone().select(&table.columns);
        let delete = clause("NOT MATCHED BY SOURCE", self.scope(table, scope)?, "DELETE");
        let insert = clause("NOT MATCHED BY TARGET", None, &insert_values(table));
        Ok(format!("{}\nON FALSE\n{insert}\n{delete}", self.head(table, &rows)?))
    }

    fn merge(&self, table: &Table, merge: &Merge) -> Result<String> {
        let stored = Bindings::of(self.sql, "stored", &table.columns);
        let incoming = Bindings::of(self.sql, "incoming", merge.rows.columns());
        let condition = |expr: &Expr| self.renderer.pair_expr(expr, &incoming, &stored);
        let only_if = merge.only_if.as_ref().map(condition).transpose()?;
        let head = self.head(table, &merge.rows)?;

        let pruning = match (&merge.within, &table.partitioning) {
            (Some(partitions), _) => {
                Some(self.renderer.expr(&Expr::InPartitions(partitions.clone()), &stored)?)
            }
            (None, Some(by)) => {
                let key: Vec<_> =
                    table.columns.iter().filter(|column| table.key.contains(&column.name)).cloned().collect();
                let keys = self.renderer.query(&merge.rows.clone().select(&key))?;
                self.sql.locate(table, stored.sql(&by.column.name)?, &table.key, &keys)
            }
            (None, None) => None,
        };
        let is_pruned = pruning.is_some() && !merge.within.as_ref().is_some_and(PartitionSet::is_empty);
        let on =
            [Some(stored.matches(&incoming, &table.key)?), pruning, self.required_filter(table, is_pruned)];
        let mut lines = vec![head, format!("ON {}", all_of(on).unwrap_or_default())];

        if let Some(is_delete) = &merge.delete_when {
            lines.push(clause("MATCHED", all_of([only_if.clone(), Some(condition(is_delete)?)]), "DELETE"));
        }
        lines.push(clause("MATCHED", only_if, &update(table)));
        let is_live =
            merge.delete_when.as_ref().map(|is_delete| condition(&!is_delete.clone())).transpose()?;
        lines.push(clause("NOT MATCHED", is_live, &insert_values(table)));
        Ok(lines.join("\n"))
    }

    fn head(&self, table: &Table, rows: &Query) -> Result<String> {
        let rows = parenthesized(&self.renderer.query(rows)?);
        Ok(format!("MERGE {} AS stored\nUSING {rows} AS incoming", self.sql.path(&table.name)))
    }

    fn scope(&self, table: &Table, scope: &Scope) -> Result<Option<String>> {
        let stored = Bindings::of(self.sql, "stored", &table.columns);
        let predicate = scope.predicate().map(|expr| self.renderer.expr(&expr, &stored)).transpose()?;
        let is_pruned = matches!(scope, Scope::Partitions(partitions) if !partitions.is_empty());
        Ok(all_of([predicate, self.required_filter(table, is_pruned)]))
    }

    /// What a table that demands a partition filter needs, unless the statement `is_pruned` by that column.
    fn required_filter(&self, table: &Table, is_pruned: bool) -> Option<String> {
        let column = self.sql.required_filter(&table.name)?;
        let is_met = is_pruned && table.partitioning.iter().any(|by| same_name(&by.column.name, column));
        (!is_met).then(|| every_partition(&format!("stored.{}", identifier(column))))
    }
}

fn all_of(terms: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    terms.into_iter().flatten().reduce(|all, term| format!("{all}\n  AND {term}"))
}

fn clause(case: &str, condition: Option<String>, action: &str) -> String {
    let condition = condition.map(|condition| format!(" AND {condition}")).unwrap_or_default();
    format!("WHEN {case}{condition} THEN\n{}", indent(action))
}

fn names(columns: &[Column]) -> String {
    comma_list(columns.iter().map(|column| identifier(&column.name)))
}

/// `INSERT ROW` would match columns by position.
fn insert_values(table: &Table) -> String {
    let values = table.columns.iter().map(|column| format!("incoming.{}", identifier(&column.name)));
    format!("INSERT ({})\nVALUES ({})", names(&table.columns), comma_list(values))
}

fn update(table: &Table) -> String {
    let has_values = table.columns.len() > table.key.len();
    let columns = table.columns.iter().filter(|column| !(has_values && table.key.contains(&column.name)));
    let assign = |column: &Column| {
        // On its own, the alias would mean the whole row.
        let alias = if same_name(&column.name, "stored") { "stored." } else { "" };
        format!("{alias}{0} = incoming.{0}", identifier(&column.name))
    };
    format!("UPDATE SET {}", comma_list(columns.map(assign)))
}
