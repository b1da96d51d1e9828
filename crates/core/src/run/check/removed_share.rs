//! The check `max_removed_share`. With a key, it limits the share of the table's keys that vanish.
//! Without one, it limits how much each thing shrinks that is replaced: a group, a partition or the table.

use std::collections::BTreeMap;

use super::violations::EXAMPLES;
use crate::{
    Batch, Error, Result, Target,
    data::{Column, ColumnType},
    partition::Partition,
    plan::{Aggregate, Expr, JoinKind, PartitionSet, Partitioning, Preview, Query, col, lit},
    run::{
        count::count_by_partition,
        read::{before_ddl, count_in, example, fetch_some},
        target::Stored,
    },
    sink::Sink,
};

/// In a query, a share is counted in this many parts, since plans have no division.
const PARTS: i64 = 1_000_000;
const PLACE: &str = "_ml_place";
const BEFORE: &str = "_ml_before";
const EXCESS: &str = "_ml_excess";

type Counts = BTreeMap<Partition, u64>;

/// A loss of rows that is over the limit.
struct Loss {
    place: String,
    lost: u64,
    rows: u64,
}

/// The limit for one batch.
pub(super) struct Limit<'a> {
    pub most: f64,
    pub target: &'a Target,
    pub batch: &'a Batch,
    pub preview: &'a Preview,
    pub is_snapshot: bool,
}

impl Limit<'_> {
    /// Refuses a batch that removes too much, with the figures.
    pub(super) async fn check(&self, sink: &mut dyn Sink, stored: &Stored) -> Result<()> {
        let losses = match self.target.replace_by.is_empty() {
            true => self.losses(sink, stored).await?,
            false => self.losses_of_groups(sink, stored).await?,
        };
        if losses.is_empty() {
            return Ok(());
        }
        let list: String = (losses.iter().take(EXAMPLES as usize))
            .map(|Loss { place, lost, rows }| format!("\n  {place} would lose {lost} of {rows} rows"))
            .collect();
        Err(Error::refused(format!("check `max_removed_share: {}` failed:{list}", self.most)).with_hint(
            "nothing was written; if the export is whole, raise the limit in the pipeline and run it again",
        ))
    }

    async fn losses(&self, sink: &mut dyn Sink, stored: &Stored) -> Result<Vec<Loss>> {
        let ((before, lost), by) = (self.before_and_lost(sink, stored).await?, self.partitioning());
        let losses = before.into_iter().filter_map(|(partition, rows)| {
            let lost = *lost.get(&partition).filter(|&&lost| lost as f64 / rows as f64 > self.most)?;
            let place = by.map_or("the table".into(), |by| format!("the partition {}", by.label(partition)));
            Some(Loss { place, lost, rows })
        });
        Ok(losses.collect())
    }

    /// There may be millions of groups, so only the sink looks at them all.
    async fn losses_of_groups(&self, sink: &mut dyn Sink, stored: &Stored) -> Result<Vec<Loss>> {
        let group = self.target.columns_among(&self.target.replace_by);
        let labels = self.batch.partitions.as_ref().map(PartitionSet::labels).unwrap_or_default();
        let found = fetch_some(sink, before_ddl(stored.catalog(), &self.violations()), EXAMPLES).await?;
        let losses = found.iter().map(|row| {
            let [at, rows, excess] = [0, 1, 2].map(|at| count_in(&row[group.len() + at]));
            let within = labels.get(at as usize).map(|label| format!(" in the partition {label}"));
            let place = format!("the group {}{}", example(&group, row), within.unwrap_or_default());
            Loss { place, lost: (excess + rows * self.allowed() as u64) / PARTS as u64, rows }
        });
        Ok(losses.collect())
    }

    async fn before_and_lost(&self, sink: &mut dyn Sink, stored: &Stored) -> Result<(Counts, Counts)> {
        let (Preview { outgoing, incoming, .. }, by) = (self.preview, self.partitioning());
        if self.target.key.is_empty() {
            let (before, after) =
                (count(sink, stored, outgoing, by).await?, count(sink, stored, incoming, by).await?);
            let lost =
                before.iter().map(|(at, rows)| (*at, rows.saturating_sub(*after.get(at).unwrap_or(&0))));
            let lost = lost.collect();
            return Ok((before, lost));
        }
        let lost = count(sink, stored, &self.removed(), None).await?;
        // The whole table is only counted when something leaves it.
        if lost.values().all(|&rows| rows == 0) {
            return Ok(Default::default());
        }
        Ok((count(sink, stored, &self.all_rows(), None).await?, lost))
    }

    /// The same limit as one query, which has a row wherever it is passed. Each row has a weight, such that
    /// their sum is the rows lost, less the share of the rows that may be lost.
    pub(super) fn violations(&self) -> Query {
        let (Preview { outgoing, incoming, .. }, allowed) = (self.preview, self.allowed());
        let weighted = match self.target.key.is_empty() {
            true => [(outgoing.clone(), 1, PARTS - allowed), (incoming.clone(), 0, -PARTS)],
            false => [(self.removed(), 0, PARTS), (self.all_rows(), 1, -allowed)],
        };
        let place_of_row = self.partitioning().and(self.batch.partitions.as_ref()).map_or(lit(0), place_in);
        let [place, before, excess] =
            [PLACE, BEFORE, EXCESS].map(|name| Column::new(name, ColumnType::Int64));
        let mut group = self.target.columns_among(&self.target.replace_by);
        let [lost, spared] = weighted.map(|(rows, was_there, weight)| {
            let own = [(&place, place_of_row.clone()), (&before, lit(was_there)), (&excess, lit(weight))];
            let values = group.iter().map(|column| (column, col(&column.name))).chain(own);
            rows.project(values.map(|(column, value)| (column.clone(), value)))
        });
        group.push(place);
        let sums = [before, excess].map(|column| (column.clone(), Aggregate::Sum(col(column.name))));
        lost.union(spared).aggregate(&group, sums).filter(col(EXCESS).above(lit(0)))
    }

    /// The share in parts. It is rounded up, so that what `losses` lets through is never stopped in a query.
    fn allowed(&self) -> i64 {
        (self.most * PARTS as f64).ceil() as i64
    }

    fn partitioning(&self) -> Option<&Partitioning> {
        self.target.partitioning.as_ref().filter(|_| self.target.key.is_empty() && !self.is_snapshot)
    }

    fn removed(&self) -> Query {
        self.preview.outgoing.clone().join(
            JoinKind::Anti,
            self.preview.incoming.clone(),
            &self.target.key,
            None,
        )
    }

    fn all_rows(&self) -> Query {
        self.preview.kept.clone().union(self.preview.outgoing.clone())
    }
}

async fn count(
    sink: &mut dyn Sink,
    stored: &Stored,
    rows: &Query,
    by: Option<&Partitioning>,
) -> Result<Counts> {
    let mut counts = Counts::new();
    for group in count_by_partition(sink, before_ddl(stored.catalog(), rows), by, Vec::new()).await? {
        *counts.entry(group.partitions[0]).or_default() += group.rows;
    }
    Ok(counts)
}

/// The place of a row's partition in `set`, or -1 if it lies in another.
fn place_in(set: &PartitionSet) -> Expr {
    Expr::InPartitions(set.clone()).then_else(set.place_of_row(), lit(-1))
}
