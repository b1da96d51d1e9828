//! The rows of a query, as a target's columns hold them.

use crate::{
    data::{Column, ColumnType, Value, find_column},
    plan::{DELETED, Expr, Query, lit},
    run::delete_column::DeleteColumn,
};

/// `rows` cast to `columns`, with NULL for those that they lack, and then whether each is a delete.
pub(in crate::run) fn typed_rows(rows: &Query, columns: &[Column], deletes: Option<&DeleteColumn>) -> Query {
    let values = columns.iter().map(|column| (column.clone(), value(rows, column)));
    let given = deletes.filter(|deletes| find_column(rows.columns(), &deletes.column.name).is_some());
    let is_delete = given.map_or(lit(false), |deletes| deletes.is_marked(value(rows, &deletes.column)));
    rows.clone().project(values.chain([(Column::new(DELETED, ColumnType::Bool), is_delete)]))
}

fn value(rows: &Query, column: &Column) -> Expr {
    let given = find_column(rows.columns(), &column.name);
    given.map_or(lit(Value::Null), |from| Expr::Cast(from.name.clone(), column.clone()))
}
