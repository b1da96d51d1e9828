//! Counts rows by partition inside the sink, which need not know time zones for it: it groups them by a
//! plain cell, such as a quarter of an hour, and the partitions of the cells are worked out here.

use super::read::{count_in, fetch};
use crate::{
    Error, Result,
    data::{
        Column, ColumnType, Row, Value,
        text::{INSTANTS, SECOND},
    },
    error::quoted,
    partition::{NO_PARTITION_COLUMN, Partition},
    plan::{Aggregate, Buckets, Expr, Partitioning, Query, col, lit},
    sink::Sink,
    spec::Granularity,
};

/// Rows that are close enough to share a partition.
pub(super) struct Group {
    /// The partitions of the least and the greatest value. They differ only where a zone's offset, or the
    /// moment at which it changed, was not a whole quarter of an hour.
    pub partitions: [Partition; 2],
    /// The positions of those two values.
    pub positions: Vec<Option<i64>>,
    pub rows: u64,
    /// The values of the caller's aggregates.
    pub extras: Row,
}

pub(super) async fn count_by_partition(
    sink: &mut dyn Sink,
    rows: Query,
    partitioning: Option<&Partitioning>,
    extras: Vec<(Column, Aggregate)>,
) -> Result<Vec<Group>> {
    let extra_count = extras.len();
    let mut values = vec![(Column::new("_ml_count", ColumnType::Int64), Aggregate::Count)];
    values.extend(extras);
    let query = match partitioning {
        None => rows.aggregate(&[], values),
        Some(by) => {
            values.push((by.column.renamed("_ml_least"), Aggregate::Min(col(&by.column.name))));
            values.push((by.column.renamed("_ml_greatest"), Aggregate::Max(col(&by.column.name))));
            let results: Vec<Column> = values.iter().map(|(column, _)| column.clone()).collect();
            let (cell, of_row) = cell(by);
            rows.with(cell.clone(), of_row).aggregate(&[cell], values).select(&results)
        }
    };
    let mut groups = Vec::new();
    for row in fetch(sink, query).await? {
        let (extras, bounds) = row[1..].split_at(extra_count);
        let partitions = match partitioning {
            Some(by) => [partition_of(by, &bounds[0])?, partition_of(by, &bounds[1])?],
            None => [Partition::Null; 2],
        };
        let positions = bounds.iter().map(Partitioning::position).collect();
        groups.push(Group { partitions, positions, rows: count_in(&row[0]), extras: extras.to_vec() });
    }
    Ok(groups)
}

fn partition_of(by: &Partitioning, value: &Value) -> Result<Partition> {
    match Partitioning::position(value) {
        Some(position) => Ok(by.containing(position)),
        None if *value == Value::Null => Ok(Partition::Null),
        None => Err(Error::refused(format!(
            "{} has no partition: it does not start with a date such as 2025-03-01",
            quoted(value.to_string())
        ))
        .with_hint(NO_PARTITION_COLUMN)),
    }
}

/// A value that rows of different partitions do not share, and that few distinct rows have.
/// Format 1 hashed it with a query's rows, so batch ids from then depend on its staying as it is.
pub(super) fn cell(by: &Partitioning) -> (Column, Expr) {
    let (name, number) = (&by.column.name, Column::new("_ml_cell", ColumnType::Int64));
    match (by.buckets, &by.column.ty) {
        (Buckets::Range(range), _) => {
            let is_outside = lit(range.start).above(col(name)).or(col(name).at_least(lit(range.end)));
            let inside = Expr::Cell { column: name.clone(), origin: range.start, width: range.interval };
            (number, is_outside.then_else(lit(-1), inside))
        }
        (Buckets::Time(granularity, zone), ColumnType::Timestamp | ColumnType::Datetime) => {
            let is_whole_days = zone == chrono_tz::Tz::UTC && granularity != Granularity::Hour;
            let width = if is_whole_days { 86_400 } else { 900 };
            (number, Expr::Cell { column: name.clone(), origin: INSTANTS.start() / SECOND, width })
        }
        _ => (by.column.renamed(number.name), col(name)),
    }
}
