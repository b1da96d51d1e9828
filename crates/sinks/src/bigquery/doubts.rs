//! Settings of the tables in BigQuery that let a commit succeed, at a price that the user may not expect.

use chrono::{DateTime, TimeDelta, Utc};
use mergeline_core::{
    data::{Value, same_name},
    plan::{PartitionSet, Table},
    quoted,
    sink::Commit,
};

use super::{api::TableInfo, script::Known};

/// The warnings that `commit` calls for.
pub(super) fn doubts(known: &Known, commit: &Commit) -> impl Iterator<Item = String> {
    let written = commit.steps.iter().map(|step| step.write.table());
    let of_writes = written.filter_map(|table| {
        let info = known.tables.get(&table.name)?;
        unpruned(table, info).or_else(|| expired_partitions(table, info, commit.partitions.as_ref()?))
    });
    of_writes.chain(expiring_tables(known, commit))
}

fn unpruned(table: &Table, info: &TableInfo) -> Option<String> {
    let wanted = &table.partitioning.as_ref()?.column.name;
    let is_so = info.partition_column().is_some_and(|actual| same_name(actual, wanted));
    let (table, wanted) = (quoted(&table.name), quoted(wanted));
    (!is_so)
        .then(|| format!("{table} is not partitioned by {wanted} in BigQuery, so all of it may be scanned"))
}

fn expired_partitions(table: &Table, info: &TableInfo, partitions: &PartitionSet) -> Option<String> {
    let lifetime = info.time_partitioning.as_ref()?.expiration_ms.as_ref()?.parse().ok()?;
    let lifetime = TimeDelta::try_milliseconds(lifetime)?;
    let oldest = match partitions.ranges().first()?.start.as_ref()? {
        Value::Date(days) => DateTime::UNIX_EPOCH + TimeDelta::days((*days).into()),
        Value::Datetime(micros) | Value::Timestamp(micros) => DateTime::from_timestamp_micros(*micros)?,
        _ => return None,
    };
    (Utc::now() - oldest > lifetime).then(|| {
        let (table, days) = (quoted(&table.name), lifetime.num_days());
        format!("partitions of {table} expire after {days} day(s), so BigQuery drops the batch's older rows at once")
    })
}

/// New tables inherit the dataset's default expiry, so a target may outlive its records.
fn expiring_tables(known: &Known, commit: &Commit) -> Option<String> {
    let expiries = commit.names.iter().filter_map(|name| {
        let millis = known.tables.get(name)?.expiration_time.as_ref()?.parse().ok()?;
        Some((DateTime::from_timestamp_millis(millis)?.date_naive(), name))
    });
    let (day, name) = expiries.min()?;
    Some(format!(
        "{} expires on {day}, and a target that has lost a table may apply a batch twice or revive deleted rows; \
         keep it with ALTER TABLE … SET OPTIONS (expiration_timestamp = NULL)",
        quoted(name)
    ))
}
