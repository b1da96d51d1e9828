//! Files that are cut at one zone's midnight, for a table that is divided at another's. Each has rows in two
//! partitions, so replacing both wipes what the neighbouring file brought.

use crate::{
    Result,
    data::ColumnType,
    error::quoted,
    partition::Partition,
    plan::{Buckets, Partitioning, Query, col, lit},
    run::{
        context::Run,
        decide::Decision,
        read::{before_ddl, fetch_some},
        stage::Facts,
        target::Resolved,
    },
    sink::Sink,
    spec::Granularity,
};

/// With this many rows for each partition, it is no chance that a batch starts and ends where it does.
const TELLING_ROWS: u64 = 50;

/// A warning, if the batch looks like such a file.
pub(in crate::run) async fn local_days(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    resolved: &Resolved,
    facts: &Facts,
    decision: &Decision,
) -> Result<Option<String>> {
    let intake = &run.pipeline.intake;
    let replaces_partitions = intake.named_partitions || !intake.replace_by.is_empty();
    let partitions = decision.batch.as_ref().and_then(|batch| batch.partitions.as_ref());
    let (Some(partitions), Some(extent), None) = (partitions, facts.extent, &resolved.named) else {
        return Ok(None);
    };
    let by = partitions.partitioning();
    let Buckets::Time(granularity, zone) = by.buckets else { return Ok(None) };
    let has_zone = by.column.ty == ColumnType::Timestamp && granularity != Granularity::Hour;
    if !(replaces_partitions && has_zone && is_shifted(by, extent)) {
        return Ok(None);
    }
    let is_telling = intake.named_partitions && facts.accepted >= TELLING_ROWS * partitions.len() as u64;
    let outgoing = decision.plan.preview.as_ref().map(|preview| preview.outgoing.clone());
    let wipes = match outgoing.filter(|_| !is_telling && !run.only_plans) {
        Some(outgoing) => {
            let wiped = before_ddl(resolved.stored.catalog(), &outside(outgoing, by, extent));
            !fetch_some(sink, wiped, 1).await?.is_empty()
        }
        None => false,
    };
    let ([first, last], name) = (extent.map(|position| by.value(position)), quoted(&by.column.name));
    Ok((is_telling || wipes).then(|| {
        format!(
            "{name} runs from {first} to {last}, as if the batch were cut in another zone than {zone}, so it \
             replaces rows before and after that too; if it is, give `partition_by` that `timezone`"
        )
    }))
}

/// Whether the batch ends earlier in its last partition than it starts in its first, as whole days of another
/// zone do.
fn is_shifted(by: &Partitioning, [first, last]: [i64; 2]) -> bool {
    match [first, last].map(|position| by.containing(position)) {
        [Partition::Span { start, .. }, Partition::Span { start: last_start, .. }] => {
            last - last_start < first - start
        }
        _ => false,
    }
}

/// Those of `rows` that lie before or after the batch.
fn outside(rows: Query, by: &Partitioning, extent: [i64; 2]) -> Query {
    let ([first, last], time) = (extent.map(|position| lit(by.value(position))), col(&by.column.name));
    rows.filter(first.above(time.clone()).or(time.above(last))).select(std::slice::from_ref(&by.column))
}
