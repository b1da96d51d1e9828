//! The query tree from which writes, views and checks take their rows.

use std::sync::Arc;

use super::{Aggregate, Expr, SortKey, Table, WindowFunction, col, lit};
use crate::data::{Column, Value};

/// Rows, in no order, with known columns. Cloning is cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    node: Arc<Node>,
    columns: Arc<[Column]>,
}

/// The last step of a [`Query`]. Sinks match on it; strategies use the methods of `Query`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the arguments of the linked method")]
pub enum Node {
    /// See [`Query::scan`].
    Scan(Table),
    /// See [`Query::staged`].
    Staged(String),
    /// One row with no columns, as under [`Query::row`].
    Unit,
    /// See [`Query::filter`].
    Filter { input: Query, predicate: Expr },
    /// See [`Query::project`]. There is one value for each of the query's columns.
    Project { input: Query, values: Vec<Expr> },
    /// See [`Query::union`].
    Union(Query, Query),
    /// See [`Query::join`].
    Join { kind: JoinKind, left: Query, right: Query, key: Vec<String>, condition: Option<Expr> },
    /// See [`Query::window`].
    Window { input: Query, key: Vec<String>, order: Vec<SortKey>, functions: Vec<(Column, WindowFunction)> },
    /// See [`Query::latest`].
    Latest { input: Query, key: Vec<String>, order: Vec<String> },
    /// See [`Query::aggregate`]. The query's columns are the key's, then one for each aggregate.
    Aggregate { input: Query, key: Vec<String>, aggregates: Vec<Aggregate> },
    /// See [`Query::shared`].
    Shared(Query),
}

/// Which rows a join gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinKind {
    /// Each matching pair: the left columns, then the right ones whose names the left lacks.
    Inner,
    /// Like `Inner`, plus the left rows with no match, whose right columns are NULL.
    Left,
    /// The left rows that have a match, once each.
    Semi,
    /// The left rows that have no match.
    Anti,
}

impl Query {
    fn new(node: Node, columns: impl Into<Arc<[Column]>>) -> Self {
        Self { node: Arc::new(node), columns: columns.into() }
    }

    /// All rows of a table or view.
    pub fn scan(table: &Table) -> Self {
        Self::new(Node::Scan(table.clone()), table.columns.as_slice())
    }

    /// All rows that the sink has staged under `name`.
    pub fn staged(name: impl Into<String>, columns: &[Column]) -> Self {
        Self::new(Node::Staged(name.into()), columns)
    }

    /// One row of constants.
    pub fn row(values: impl IntoIterator<Item = (Column, Expr)>) -> Self {
        Self::unit().project(values)
    }

    pub(crate) fn unit() -> Self {
        Self::new(Node::Unit, [])
    }

    /// No rows.
    pub fn empty(columns: &[Column]) -> Self {
        Self::row(columns.iter().map(|column| (column.clone(), lit(Value::Null)))).filter(lit(false))
    }

    /// The last step.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The columns of the result.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows for which `predicate` is true.
    #[must_use]
    pub fn filter(self, predicate: Expr) -> Self {
        let columns = self.columns.clone();
        Self::new(Node::Filter { input: self, predicate }, columns)
    }

    fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    /// Exactly these columns, each with its value.
    #[must_use]
    pub fn project(self, values: impl IntoIterator<Item = (Column, Expr)>) -> Self {
        let (columns, values): (Vec<_>, _) = values.into_iter().unzip();
        Self::new(Node::Project { input: self, values }, columns)
    }

    /// Exactly these columns, taken by name.
    #[must_use]
    pub fn select(self, columns: &[Column]) -> Self {
        self.project(columns.iter().map(|column| (column.clone(), col(&column.name))))
    }

    /// Exactly these columns, taken by name, with NULL for those that this query lacks.
    #[must_use]
    pub fn select_or_null(self, columns: &[Column]) -> Self {
        let values = columns.iter().map(|column| match self.has(&column.name) {
            true => (column.clone(), col(&column.name)),
            false => (column.clone(), lit(Value::Null)),
        });
        let values: Vec<_> = values.collect();
        self.project(values)
    }

    /// The same columns, with `column` set to `value`: in its place if it exists, or else at the end.
    #[must_use]
    pub fn with(self, column: Column, value: Expr) -> Self {
        let mut values: Vec<_> = self.columns.iter().map(|kept| (kept.clone(), col(&kept.name))).collect();
        match values.iter_mut().find(|(kept, _)| kept.name == column.name) {
            Some(slot) => *slot = (column, value),
            None => values.push((column, value)),
        }
        self.project(values)
    }

    /// The rows of both, duplicates included. `more` must have this query's columns, in any order.
    #[must_use]
    pub fn union(self, more: Self) -> Self {
        let (more, columns) = (more.select(&self.columns), self.columns.clone());
        Self::new(Node::Union(self, more), columns)
    }

    /// Matches rows whose `key` columns are equal and for which `condition`, if given, is true.
    /// The key has at least one column, and a NULL in it matches nothing.
    #[must_use]
    pub fn join(self, kind: JoinKind, right: Self, key: &[String], condition: Option<Expr>) -> Self {
        let mut columns = self.columns.to_vec();
        if matches!(kind, JoinKind::Inner | JoinKind::Left) {
            columns.extend(right.columns.iter().filter(|column| !self.has(&column.name)).cloned());
        }
        Self::new(Node::Join { kind, left: self, right, key: key.to_vec(), condition }, columns)
    }

    /// Computes `functions` over each `key`'s rows in `order`. Their columns are set as by
    /// [`with`](Self::with), but each function sees the values from before.
    #[must_use]
    pub fn window(
        self,
        key: &[String],
        order: Vec<SortKey>,
        functions: impl IntoIterator<Item = (Column, WindowFunction)>,
    ) -> Self {
        let functions: Vec<_> = functions.into_iter().collect();
        let mut columns = self.columns.to_vec();
        for (column, _) in &functions {
            match columns.iter_mut().find(|kept| kept.name == column.name) {
                Some(slot) => *slot = column.clone(),
                None => columns.push(column.clone()),
            }
        }
        Self::new(Node::Window { input: self, key: key.to_vec(), order, functions }, columns)
    }

    /// For each `key`, the row that is greatest in the `order` columns. They must leave no tie.
    /// NULL is less than every value.
    #[must_use]
    pub fn latest(self, key: &[String], order: &[String]) -> Self {
        let columns = self.columns.clone();
        Self::new(Node::Latest { input: self, key: key.to_vec(), order: order.to_vec() }, columns)
    }

    /// One row for each distinct `key`, or one in all if the key is empty.
    #[must_use]
    pub fn aggregate(self, key: &[Column], values: impl IntoIterator<Item = (Column, Aggregate)>) -> Self {
        let (results, aggregates): (Vec<_>, _) = values.into_iter().unzip();
        let names = key.iter().map(|column| column.name.clone()).collect();
        Self::new(Node::Aggregate { input: self, key: names, aggregates }, [key, &results].concat())
    }

    /// The same rows, for a plan that uses them several times. A sink may work them out once, before the
    /// first write that reads them, so no later write may depend on whether it does.
    #[must_use]
    pub fn shared(self) -> Self {
        let columns = self.columns.clone();
        Self::new(Node::Shared(self), columns)
    }

    /// Whether `test` holds for any step of this query.
    pub fn reads(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self.node()) || self.node().clone().inputs().iter().any(|input| input.reads(test))
    }

    /// The same query, reading what `replace` gives in place of each table. It must keep the columns.
    #[must_use]
    pub fn map_scans(&self, replace: &impl Fn(&Table) -> Self) -> Self {
        self.map_steps(&mut |step| if let Node::Scan(table) = step { Some(replace(table)) } else { None })
    }

    /// The same query, with another in place of each step for which `replace` gives one, and of all that
    /// the step reads. It must keep the columns.
    #[must_use]
    pub fn map_steps(&self, replace: &mut impl FnMut(&Node) -> Option<Self>) -> Self {
        replace(self.node()).unwrap_or_else(|| {
            let mut node = self.node().clone();
            for input in node.inputs() {
                *input = input.map_steps(replace);
            }
            Self::new(node, self.columns.clone())
        })
    }
}

impl Node {
    fn inputs(&mut self) -> Vec<&mut Query> {
        match self {
            Self::Scan(_) | Self::Staged(_) | Self::Unit => vec![],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Window { input, .. }
            | Self::Latest { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Shared(input) => vec![input],
            Self::Union(left, right) | Self::Join { left, right, .. } => vec![left, right],
        }
    }
}
