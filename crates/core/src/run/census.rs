//! Counts rows by partition inside the sink, which need not know time zones for it.

use super::ledger::fetch;
use crate::{
    Error, Result,
    data::{
        Column, ColumnType, Row, Value,
        text::{INSTANTS, SECOND},
    },
    error::quoted,
    partition::Partition,
    plan::{Aggregate, Buckets, Expr, Partitioning, Query, col, lit},
    sink::Sink,
    spec::Granularity,
};

/// Rows that are close enough to share a partition.
pub(super) struct Group {
    /// The partitions of the least and the greatest value. They differ only where a zone's offset was
    /// not a whole quarter of an hour.
    pub partitions: [Partition; 2],
    pub rows: u64,
    /// The values of the caller's aggregates.
    pub extras: Row,
}

pub(super) async fn census(
    sink: &mut dyn Sink,
    rows: Query,
    partitioning: Option<&Partitioning>,
    extras: Vec<(Column, Aggregate)>,
) -> Result<Vec<Group>> {
    let mut values = vec![(Column::new("_ml_count", ColumnType::Int64), Aggregate::Count)];
    let extra_count = extras.len();
    values.extend(extras);
    let query = match partitioning {
        None => rows.aggregate(&[], values),
        Some(by) => {
            let value = || col(&by.column.name);
            values.push((by.column.renamed("_ml_least"), Aggregate::Min(value())));
            values.push((by.column.renamed("_ml_greatest"), Aggregate::Max(value())));
            let results: Vec<Column> = values.iter().map(|(column, _)| column.clone()).collect();
            let (cell, of_row) = cell(by);
            rows.with(cell.clone(), of_row).aggregate(&[cell], values).select(&results)
        }
    };
    let partition = |value: Option<&Value>| match (partitioning, value) {
        (Some(by), Some(value)) if *value != Value::Null => match Partitioning::position(value) {
            Some(position) => Ok(by.containing(position)),
            None => Err(Error::refused(format!(
                "{} has no partition: it does not start with a date such as 2025-03-01",
                quoted(value.to_string())
            ))),
        },
        _ => Ok(Partition::Null),
    };
    let group = |row: Row| {
        Ok(Group {
            partitions: [partition(row.get(extra_count + 1))?, partition(row.get(extra_count + 2))?],
            rows: row[0].as_i64().unwrap_or(0).unsigned_abs(),
            extras: row[1..=extra_count].to_vec(),
        })
    };
    fetch(sink, query).await?.into_iter().map(group).collect()
}

/// A value that rows of different partitions do not share, and that few distinct rows have.
fn cell(by: &Partitioning) -> (Column, Expr) {
    let (name, number) = (&by.column.name, Column::new("_ml_cell", ColumnType::Int64));
    let cell = |origin, width| Expr::Cell { column: name.clone(), origin, width };
    match (by.buckets, &by.column.ty) {
        (Buckets::Range(range), _) => {
            let is_outside = lit(range.start).above(col(name)).or(col(name).at_least(lit(range.end)));
            (number, is_outside.then_else(lit(-1), cell(range.start, range.interval)))
        }
        (Buckets::Time(granularity, zone), ColumnType::Timestamp | ColumnType::Datetime) => {
            let is_whole_days = zone == chrono_tz::Tz::UTC && granularity != Granularity::Hour;
            (number, cell(INSTANTS.start() / SECOND, if is_whole_days { 86_400 } else { 900 }))
        }
        _ => (by.column.renamed(number.name), col(name)),
    }
}
