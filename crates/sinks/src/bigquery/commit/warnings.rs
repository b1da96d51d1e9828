//! Warnings about table settings under which a commit succeeds, at a price that the user may not expect.

use chrono::{DateTime, TimeDelta, Utc};
use mergeline_core::{
    data::{Value, same_name},
    plan::{PartitionSet, Table},
    quoted,
    sink::Commit,
};

use crate::bigquery::{api::TableInfo, metadata::Metadata};

pub(super) fn warnings(metadata: &Metadata, commit: &Commit) -> Vec<String> {
    let mut warnings = Vec::new();
    for table in commit.steps.iter().map(|step| step.write.table()) {
        let Some(info) = metadata.tables.get(&table.name) else { continue };
        warnings.extend(
            unpruned(table, info).or_else(|| expired_partitions(table, info, commit.partitions.as_ref()?)),
        );
    }
    warnings.extend(expiring_tables(metadata, commit));
    warnings
}

fn unpruned(table: &Table, info: &TableInfo) -> Option<String> {
    let wanted = &table.partitioning.as_ref()?.column.name;
    if info.partition_column().is_some_and(|actual| same_name(actual, wanted)) {
        return None;
    }
    let (table, wanted) = (quoted(&table.name), quoted(wanted));
    Some(format!("{table} is not partitioned by {wanted} in BigQuery, so all of it may be scanned"))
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
fn expiring_tables(metadata: &Metadata, commit: &Commit) -> Option<String> {
    let expiries = commit.names.iter().filter_map(|name| {
        let millis = metadata.tables.get(name)?.expiration_time.as_ref()?.parse().ok()?;
        Some((DateTime::from_timestamp_millis(millis)?.date_naive(), name))
    });
    let (day, name) = expiries.min()?;
    Some(format!(
        "{} expires on {day}, and a target that has lost a table may apply a batch twice or revive deleted rows; \
         outside the free sandbox, keep it with ALTER TABLE … SET OPTIONS (expiration_timestamp = NULL)",
        quoted(name)
    ))
}
