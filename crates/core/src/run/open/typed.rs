//! The rows of a query, as a target's columns hold them.

use crate::{
    data::{Column, ColumnType, Value, find_column},
    plan::{DELETED, Expr, Query, lit},
    spec::Pipeline,
};

/// `rows` cast to `columns`, with NULL for those that they lack, and then whether each is a delete.
pub(in crate::run) fn typed_rows(rows: &Query, columns: &[Column], pipeline: &Pipeline) -> Query {
    let values = columns.iter().map(|column| (column.clone(), value(rows, column)));
    let deleted = (Column::new(DELETED, ColumnType::Bool), is_delete(rows, columns, pipeline));
    rows.clone().project(values.chain([deleted]))
}

fn value(rows: &Query, column: &Column) -> Expr {
    let given = find_column(rows.columns(), &column.name);
    given.map_or(lit(Value::Null), |from| Expr::Cast(from.name.clone(), column.clone()))
}

fn is_delete(rows: &Query, columns: &[Column], pipeline: &Pipeline) -> Expr {
    let Some(given) =
        pipeline.intake.delete_column.as_ref().and_then(|name| find_column(rows.columns(), name))
    else {
        return lit(false);
    };
    let is_set = match find_column(columns, &given.name) {
        Some(stored) if stored.ty != ColumnType::Bool => !value(rows, stored).equals(lit(0)),
        Some(stored) => value(rows, stored),
        None => value(rows, &Column::new(&given.name, ColumnType::Bool)),
    };
    is_set.then_else(lit(true), lit(false))
}
