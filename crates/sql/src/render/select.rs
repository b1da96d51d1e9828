//! One `SELECT` under construction. Steps join it for as long as SQL allows, which keeps scripts flat.

use super::Bindings;
use crate::{Dialect, comma_list};

/// What can still be done with a [`Select`], from the most to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// One relation's own columns: it can stand on either side of a join.
    Bare,
    /// Rows can be filtered, joined and computed in place.
    Open,
    /// It has windows or groups, or no `FROM`: any further step needs it as a subquery.
    Closed,
}

#[derive(Debug, Clone)]
pub(super) struct Select {
    pub row: Bindings,
    pub from: Option<String>,
    pub filters: Vec<String>,
    /// A filter that the engine demands unless another one prunes the scan.
    pub unpruned: Option<String>,
    pub group_by: Vec<String>,
    pub shape: Shape,
}

impl Select {
    pub(super) fn new(from: Option<String>, row: Bindings) -> Self {
        let shape = if from.is_some() { Shape::Bare } else { Shape::Closed };
        Self { row, from, filters: Vec::new(), unpruned: None, group_by: Vec::new(), shape }
    }

    pub(super) fn at_least(mut self, shape: Shape) -> Self {
        self.shape = self.shape.max(shape);
        self
    }

    /// Adds `relation` to the `FROM` clause. `word` is the kind of join.
    pub(super) fn join(self, word: &str, relation: &Self, on: &[String]) -> Self {
        let relation = relation.from.as_deref().unwrap_or_default();
        let from =
            self.from.as_ref().map(|from| format!("{from}\n{word} {relation} ON {}", on.join("\n  AND ")));
        Self { from, ..self }.at_least(Shape::Open)
    }

    pub(super) fn filter(mut self, condition: String) -> Self {
        self.filters.push(condition);
        self.at_least(Shape::Open)
    }

    pub(super) fn text(&self, dialect: &dyn Dialect) -> String {
        let named = self.row.0.iter().map(|(column, sql)| under_name(sql, &dialect.identifier(&column.name)));
        let values = if self.row.0.is_empty() { "1".into() } else { comma_list(named) };
        let filters: Vec<&str> = self.unpruned.iter().chain(&self.filters).map(String::as_str).collect();
        let clauses = [
            Some(format!("SELECT {values}")),
            self.from.as_ref().map(|from| format!("FROM {from}")),
            (!filters.is_empty()).then(|| format!("WHERE {}", filters.join("\n  AND "))),
            (!self.group_by.is_empty()).then(|| format!("GROUP BY {}", comma_list(&self.group_by))),
        ];
        clauses.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

/// `sql AS name`, unless `sql` is a column of that name already.
fn under_name(sql: &str, name: &str) -> String {
    match sql.strip_suffix(name).and_then(|rest| rest.strip_suffix('.')) {
        Some(alias) if alias.chars().all(char::is_alphanumeric) => sql.to_owned(),
        _ => format!("{sql} AS {name}"),
    }
}
