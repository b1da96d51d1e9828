//! Orderings, aggregates and window functions. Values sort alike on every sink, with NULL the least.

use mergeline_core::{
    Result,
    data::ColumnType,
    plan::{Aggregate, Expr, SortKey, WindowFunction},
};

use super::{Bindings, Renderer};
use crate::{comma_list, text::any_of, unsupported};

const WHOLE_GROUP: &str = " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
const SO_FAR: &str = " ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW";

impl Renderer<'_> {
    /// `function` over the rows of one `key`. `order` comes from [`order_by`](Self::order_by).
    pub(super) fn window(
        &self,
        function: &WindowFunction,
        key: &[String],
        order: &str,
        row: &Bindings,
    ) -> Result<String> {
        let ordered = over(key, order, "", row)?;
        Ok(match function {
            WindowFunction::RowNumber => format!("ROW_NUMBER(){ordered}"),
            WindowFunction::Previous(name) => format!("LAG({}){ordered}", row.sql(name)?),
            WindowFunction::Next(name) => format!("LEAD({}){ordered}", row.sql(name)?),
            WindowFunction::Changed(names) => self.changed(names, &ordered, row)?,
            WindowFunction::FirstPresent(name) => self.first_present(name, key, order, row)?,
            WindowFunction::Whole(aggregate) => self.aggregate(aggregate, &over(key, "", "", row)?, row)?,
            WindowFunction::SoFar(aggregate) => {
                self.aggregate(aggregate, &over(key, order, SO_FAR, row)?, row)?
            }
            WindowFunction::Carried { column, gap, place } => self.carried(
                row.sql(column)?,
                row.sql(gap)?,
                row.sql(place)?,
                &over(key, order, SO_FAR, row)?,
            ),
            _ => return Err(unsupported(function)),
        })
    }

    fn changed(&self, names: &[String], over: &str, row: &Bindings) -> Result<String> {
        let tests = names.iter().map(|name| {
            let (column, sql) = row.get(name)?;
            let previous = self.dialect.exact(&format!("LAG({sql}){over}"), column);
            Ok(self.dialect.differs(&self.dialect.exact(sql, column), &previous))
        });
        Ok(format!("({})", any_of(&tests.collect::<Result<Vec<_>>>()?)))
    }

    fn first_present(&self, name: &str, key: &[String], order: &str, row: &Bindings) -> Result<String> {
        let ((column, value), whole) = (row.get(name)?, over(key, order, WHOLE_GROUP, row)?);
        if self.dialect.style().ignores_nulls {
            return Ok(format!("FIRST_VALUE({value} IGNORE NULLS){whole}"));
        }
        if let Some(sql) = self.dialect.first_present(value, column, &whole).filter(|_| !self.is_for_view) {
            return Ok(sql);
        }
        let is_null = format!("{value} IS NULL");
        let present_first = comma_list([&is_null, order].into_iter().filter(|term| !term.is_empty()));
        Ok(format!("FIRST_VALUE({value}){}", over(key, &present_first, "", row)?))
    }

    fn carried(&self, value: &str, gap: &str, place: &str, so_far: &str) -> String {
        if !self.dialect.style().ignores_nulls {
            // With no such row, the first one is a gap too, and so NULL.
            return format!(
                "NTH_VALUE({value}, CAST(CASE WHEN {place} > 0 THEN {place} ELSE 1 END AS INTEGER)){so_far}"
            );
        }
        let last = |sql: &str| format!("LAST_VALUE(CASE WHEN NOT {gap} THEN {sql} END IGNORE NULLS){so_far}");
        format!("CASE WHEN {} THEN {} END", last(&format!("{value} IS NOT NULL")), last(value))
    }

    /// `aggregate`, as a window function unless the clause `over` is empty.
    pub(super) fn aggregate(&self, aggregate: &Aggregate, over: &str, row: &Bindings) -> Result<String> {
        Ok(match aggregate {
            Aggregate::Count => format!("COUNT(*){over}"),
            Aggregate::Sum(value) => {
                let int64 = self.dialect.type_name(&ColumnType::Int64);
                format!("CAST(SUM({}){over} AS {int64})", self.expr(value, row)?)
            }
            Aggregate::Min(value) => format!("MIN({}){over}", self.sortable_expr(value, row)?),
            Aggregate::Max(value) => format!("MAX({}){over}", self.sortable_expr(value, row)?),
            _ => return Err(unsupported(aggregate)),
        })
    }

    fn sortable_expr(&self, expr: &Expr, row: &Bindings) -> Result<String> {
        match expr {
            Expr::Column(name) => self.sortable_column(name, row),
            _ => self.expr(expr, row),
        }
    }

    pub(super) fn sortable_column(&self, name: &str, row: &Bindings) -> Result<String> {
        row.get(name).map(|(column, sql)| self.dialect.sortable(sql, column))
    }

    /// What follows `ORDER BY`.
    pub(super) fn order_by(&self, order: &[SortKey], row: &Bindings) -> Result<String> {
        let terms = order.iter().map(|key| {
            let direction = if key.descending { "DESC NULLS LAST" } else { "ASC NULLS FIRST" };
            Ok(format!("{} {direction}", self.sortable_column(&key.column, row)?))
        });
        Ok(comma_list(terms.collect::<Result<Vec<_>>>()?))
    }
}

/// An `OVER` clause, with a space before it.
pub(super) fn over(key: &[String], order: &str, frame: &str, row: &Bindings) -> Result<String> {
    let clauses = [("PARTITION BY", comma_list(row.each_sql(key)?)), ("ORDER BY", order.to_owned())];
    let clauses =
        clauses.iter().filter(|(_, list)| !list.is_empty()).map(|(word, list)| format!("{word} {list}"));
    Ok(format!(" OVER ({}{frame})", clauses.collect::<Vec<_>>().join(" ")))
}
