//! Queries.

use std::cell::Cell;

use mergeline_core::{
    Result,
    data::{Column, ColumnType},
    plan::{Aggregate, Expr, JoinKind, Measure, Node, Query, SortKey, Table, WindowFunction},
    sink::Read,
};

use super::{
    Bindings,
    select::{Select, Shape},
};
use crate::{Dialect, comma_list, parenthesized, unsupported};

/// Renders the queries of one statement or script. Relations get the aliases `t1`, `t2` and so on.
pub struct Renderer<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub(super) commit_number: Option<String>,
    pub(super) measures: Vec<(Measure, String)>,
    aliases: Cell<usize>,
}

impl<'a> Renderer<'a> {
    pub fn new(dialect: &'a dyn Dialect) -> Self {
        Self { dialect, commit_number: None, measures: Vec::new(), aliases: Cell::new(0) }
    }

    /// Says what [`Expr::CommitNumber`] is.
    pub fn with_commit_number(self, sql: String) -> Self {
        Self { commit_number: Some(sql), ..self }
    }

    /// Says what [`Expr::Measure`] is for `measure`, as SQL that needs no parentheses. By default it is NULL.
    #[must_use]
    pub fn with_measure(mut self, measure: Measure, sql: String) -> Self {
        self.measures.push((measure, sql));
        self
    }

    /// A `SELECT` with the query's columns, in order and under their names.
    pub fn query(&self, query: &Query) -> Result<String> {
        self.aliases.set(0);
        self.text(query)
    }

    pub fn read(&self, read: &Read) -> Result<String> {
        self.aliases.set(0);
        let mut select = self.open(&read.query)?;
        let order = self.order_by(&read.order, &select.row)?;
        for (column, sql) in &mut select.row.0 {
            *sql = self.dialect.for_reading(sql, column);
        }
        let order = (!order.is_empty()).then(|| format!("\nORDER BY {order}"));
        let limit = read.limit.map(|limit| format!("\nLIMIT {}", limit.min(i64::MAX as u64)));
        Ok(select.text(self.dialect) + &order.unwrap_or_default() + &limit.unwrap_or_default())
    }

    fn text(&self, query: &Query) -> Result<String> {
        match query.node() {
            Node::Union(first, more) => Ok(format!("{}\nUNION ALL\n{}", self.text(first)?, self.text(more)?)),
            _ => Ok(self.select(query)?.text(self.dialect)),
        }
    }

    fn relation(&self, sql: &str, columns: &[Column]) -> Select {
        // On BigQuery, a column would hide an alias of the same name.
        let is_free = |alias: &String| columns.iter().all(|column| !column.name.eq_ignore_ascii_case(alias));
        let mut aliases =
            std::iter::repeat_with(|| format!("t{}", self.aliases.replace(self.aliases.get() + 1) + 1));
        let alias = aliases.find(is_free).unwrap_or_default();
        Select::new(Some(format!("{sql} AS {alias}")), Bindings::of(self.dialect, &alias, columns))
    }

    /// `select` itself if it has `shape` or better, or else a scan of it as a subquery.
    fn reshaped(&self, select: Select, shape: Shape) -> Select {
        if select.shape <= shape {
            return select;
        }
        let columns: Vec<Column> = select.row.0.iter().map(|(column, _)| column.clone()).collect();
        self.relation(&parenthesized(&select.text(self.dialect)), &columns)
    }

    fn open(&self, query: &Query) -> Result<Select> {
        Ok(self.reshaped(self.select(query)?, Shape::Open))
    }

    fn select(&self, query: &Query) -> Result<Select> {
        let columns = query.columns();
        match query.node() {
            Node::Scan(table) => self.scan(table),
            Node::Staged(name) => Ok(self.relation(&self.dialect.staged(name, columns), columns)),
            Node::Unit => Ok(Select::new(None, Bindings::default())),
            Node::Union(..) => Ok(self.relation(&parenthesized(&self.text(query)?), columns)),
            Node::Filter { input, predicate } => {
                let mut select = self.open(input)?;
                select.unpruned.take_if(|_| matches!(predicate, Expr::InPartitions(_)));
                let condition = self.expr(predicate, &select.row)?;
                Ok(select.filter(condition))
            }
            Node::Project { input, values } => {
                let only_picks = values.iter().all(|value| matches!(value, Expr::Column(_)));
                let is_constant = matches!(input.node(), Node::Unit);
                let mut select =
                    if only_picks || is_constant { self.select(input)? } else { self.open(input)? };
                let value = |(column, expr): (&Column, _)| {
                    Ok((column.clone(), self.value(column, expr, &select.row)?))
                };
                select.row = Bindings(columns.iter().zip(values).map(value).collect::<Result<_>>()?);
                Ok(select.at_least(if only_picks { Shape::Bare } else { Shape::Open }))
            }
            Node::Join { kind, left, right, key, condition } => {
                self.join(*kind, left, right, key, condition.as_ref())
            }
            Node::Window { input, key, order, functions } => {
                let mut select = self.open(input)?;
                let value = |column: &Column| match functions.iter().find(|(set, _)| set.name == column.name)
                {
                    Some((_, function)) => self.window(function, key, order, &select.row),
                    None => select.row.sql(&column.name).map(str::to_owned),
                };
                let values = columns.iter().map(|column| Ok((column.clone(), value(column)?)));
                select.row = Bindings(values.collect::<Result<_>>()?);
                Ok(select.at_least(Shape::Closed))
            }
            Node::Latest { input, key, order } => self.latest(input, key, order),
            Node::Aggregate { input, key, aggregates } => {
                // Engines differ on grouping by a constant or a repeated expression; all agree on columns.
                let shape = if key.is_empty() { Shape::Open } else { Shape::Bare };
                let mut select = self.reshaped(self.select(input)?, shape);
                select.group_by = each_sql(key, &select.row)?;
                let results = aggregates.iter().map(|aggregate| self.aggregate(aggregate, "", &select.row));
                let values = [select.group_by.clone(), results.collect::<Result<_>>()?].concat();
                select.row = Bindings(columns.iter().cloned().zip(values).collect());
                Ok(select.at_least(Shape::Closed))
            }
            node => Err(unsupported(node)),
        }
    }

    fn scan(&self, table: &Table) -> Result<Select> {
        let mut select = self.relation(&self.dialect.table(&table.name), &table.columns);
        if let Some(partitioning) = &table.partitioning {
            select.unpruned = self.dialect.unpruned_filter(table, select.row.sql(&partitioning.column.name)?);
        }
        let shape = if select.unpruned.is_some() { Shape::Open } else { Shape::Bare };
        Ok(select.at_least(shape))
    }

    fn join(
        &self,
        kind: JoinKind,
        left: &Query,
        right: &Query,
        key: &[String],
        also: Option<&Expr>,
    ) -> Result<Select> {
        let style = self.dialect.style();
        let mut select = self.open(left)?;
        let keys = right.columns().iter().filter(|column| key.contains(&column.name));
        let keys = right.clone().select(&keys.cloned().collect::<Vec<_>>());
        if let (JoinKind::Semi, Node::Scan(table @ Table { partitioning: Some(by), .. })) =
            (kind, left.node())
            && let Some(near) =
                self.dialect.locate(table, select.row.sql(&by.column.name)?, key, &self.text(&keys)?)
        {
            select.unpruned = None;
            select = select.filter(near);
        }
        if kind == JoinKind::Semi && also.is_none() && style.semi_join_as_in {
            let ours = keys.columns().iter().map(|column| select.row.sql(&column.name));
            let ours = comma_list(ours.collect::<Result<Vec<_>>>()?);
            return Ok(select.filter(format!("({ours}) IN {}", parenthesized(&self.text(&keys)?))));
        }

        let mut theirs = self.reshaped(self.select(right)?, Shape::Bare);
        let mut on = vec![theirs.row.matches(&select.row, key)?];
        on.extend(also.map(|also| self.pair_expr(also, &select.row, &theirs.row)).transpose()?);
        let joined = |select: Select, word: &str| {
            let relation = theirs.from.as_deref().unwrap_or_default();
            let from = select
                .from
                .as_ref()
                .map(|from| format!("{from}\n{word} {relation} ON {}", on.join("\n  AND ")));
            Select { from, ..select }.at_least(Shape::Open)
        };
        match kind {
            JoinKind::Inner | JoinKind::Left => {
                let mut select = joined(select, if kind == JoinKind::Inner { "JOIN" } else { "LEFT JOIN" });
                theirs.row.0.retain(|(column, _)| select.row.get(&column.name).is_err());
                select.row.0.extend(theirs.row.0);
                Ok(select)
            }
            JoinKind::Semi if self.dialect.has_filtering_joins() => Ok(joined(select, "SEMI JOIN")),
            JoinKind::Anti if self.dialect.has_filtering_joins() => Ok(joined(select, "ANTI JOIN")),
            JoinKind::Anti if style.anti_join_as_left_join => {
                let first = theirs.row.sql(key.first().map_or("", String::as_str))?;
                Ok(joined(select, "LEFT JOIN").filter(format!("{first} IS NULL")))
            }
            JoinKind::Semi | JoinKind::Anti => {
                let matches = Select { row: Bindings::default(), filters: on, ..theirs }.text(self.dialect);
                let not = if kind == JoinKind::Anti { "NOT " } else { "" };
                Ok(select.filter(format!("{not}EXISTS {}", parenthesized(&matches))))
            }
            _ => Err(unsupported(&kind)),
        }
    }

    fn latest(&self, input: &Query, key: &[String], order: &[String]) -> Result<Select> {
        const RANK: &str = "_ml_newest";
        let mut ranked = self.open(input)?;
        let newest_first = order.iter().map(|name| {
            ranked.row.get(name).map(|(column, sql)| format!("{} DESC", self.dialect.sortable(sql, column)))
        });
        let over = over(key, &comma_list(newest_first.collect::<Result<Vec<_>>>()?), "", &ranked.row)?;
        ranked.row.0.push((Column::new(RANK, ColumnType::Int64), format!("ROW_NUMBER(){over}")));
        let mut select = self.reshaped(ranked.at_least(Shape::Closed), Shape::Open);
        let is_first = format!("{} = 1", select.row.sql(RANK)?);
        select.row.0.pop();
        Ok(select.filter(is_first))
    }

    fn window(
        &self,
        function: &WindowFunction,
        key: &[String],
        order: &[SortKey],
        row: &Bindings,
    ) -> Result<String> {
        const WHOLE: &str = " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
        let order = self.order_by(order, row)?;
        let ordered = over(key, &order, "", row)?;
        Ok(match function {
            WindowFunction::RowNumber => format!("ROW_NUMBER(){ordered}"),
            WindowFunction::Previous(name) => format!("LAG({}){ordered}", row.sql(name)?),
            WindowFunction::Next(name) => format!("LEAD({}){ordered}", row.sql(name)?),
            WindowFunction::FirstPresent(name) if self.dialect.style().ignores_nulls => {
                format!("FIRST_VALUE({} IGNORE NULLS){}", row.sql(name)?, over(key, &order, WHOLE, row)?)
            }
            WindowFunction::FirstPresent(name) => {
                let value = row.sql(name)?;
                let present_first =
                    [format!("{value} IS NULL"), order].into_iter().filter(|term| !term.is_empty());
                format!("FIRST_VALUE({value}){}", over(key, &comma_list(present_first), "", row)?)
            }
            WindowFunction::Whole(aggregate) => self.aggregate(aggregate, &over(key, "", "", row)?, row)?,
            _ => return Err(unsupported(function)),
        })
    }

    fn aggregate(&self, aggregate: &Aggregate, over: &str, row: &Bindings) -> Result<String> {
        let sortable = |expr: &Expr| match expr {
            Expr::Column(name) => row.get(name).map(|(column, sql)| self.dialect.sortable(sql, column)),
            _ => self.expr(expr, row),
        };
        Ok(match aggregate {
            Aggregate::Count => format!("COUNT(*){over}"),
            Aggregate::Sum(value) => {
                let int64 = self.dialect.type_name(&ColumnType::Int64);
                format!("CAST(SUM({}){over} AS {int64})", self.expr(value, row)?)
            }
            Aggregate::Min(value) => format!("MIN({}){over}", sortable(value)?),
            Aggregate::Max(value) => format!("MAX({}){over}", sortable(value)?),
            _ => return Err(unsupported(aggregate)),
        })
    }

    fn order_by(&self, order: &[SortKey], row: &Bindings) -> Result<String> {
        let term = |key: &SortKey| {
            let (column, sql) = row.get(&key.column)?;
            let direction = if key.descending { "DESC NULLS LAST" } else { "ASC NULLS FIRST" };
            Ok(format!("{} {direction}", self.dialect.sortable(sql, column)))
        };
        Ok(comma_list(order.iter().map(term).collect::<Result<Vec<_>>>()?))
    }
}

fn each_sql(names: &[String], row: &Bindings) -> Result<Vec<String>> {
    names.iter().map(|name| row.sql(name).map(str::to_owned)).collect()
}

fn over(key: &[String], order: &str, frame: &str, row: &Bindings) -> Result<String> {
    let clauses = [("PARTITION BY", comma_list(each_sql(key, row)?)), ("ORDER BY", order.to_owned())];
    let clauses =
        clauses.iter().filter(|(_, list)| !list.is_empty()).map(|(word, list)| format!("{word} {list}"));
    Ok(format!(" OVER ({}{frame})", clauses.collect::<Vec<_>>().join(" ")))
}
