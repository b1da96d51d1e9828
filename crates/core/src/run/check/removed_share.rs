//! The check `max_removed_share`. With a key, it limits the share of the table's keys that vanish.
//! Without one, it limits how much each partition shrinks.

use std::collections::BTreeMap;

use super::violations::{EXAMPLES, before_ddl};
use crate::{
    Batch, Error, Result, Target,
    data::{Column, ColumnType},
    partition::Partition,
    plan::{Aggregate, Expr, JoinKind, PartitionSet, Partitioning, Preview, Query, col, lit},
    run::{count::count_by_partition, target::Stored},
    sink::Sink,
};

/// In a query, a share is counted in this many parts, since plans have no division.
const PARTS: i64 = 1_000_000;
const GROUP: &str = "_ml_group";
const EXCESS: &str = "_ml_excess";

type Counts = BTreeMap<Partition, u64>;

/// The limit for one batch.
pub(super) struct Limit<'a> {
    pub most: f64,
    pub target: &'a Target,
    pub preview: &'a Preview,
}

impl Limit<'_> {
    /// Refuses a batch that removes too much, with the figures.
    pub(super) async fn check(&self, sink: &mut dyn Sink, stored: &Stored) -> Result<()> {
        let (most, by) = (self.most, self.partitioning());
        let (before, lost) = self.before_and_lost(sink, stored).await?;
        let excesses = before.iter().filter_map(|(partition, &rows)| {
            let lost = *lost.get(partition).filter(|&&lost| lost as f64 / rows as f64 > most)?;
            let place = by.map_or("the table".into(), |by| format!("the partition {}", by.label(*partition)));
            Some(format!("\n  {place} would lose {lost} of {rows} rows"))
        });
        match excesses.take(EXAMPLES as usize).collect::<String>() {
            none if none.is_empty() => Ok(()),
            list => Err(Error::refused(format!("check `max_removed_share: {most}` failed:{list}")).with_hint(
                "nothing was written; if the export is whole, raise the limit in the pipeline and run it again",
            )),
        }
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

    /// The same limit as one query, which has a row if it is passed. Each row has a weight, such that the
    /// sum in a group is the rows lost, less the share of the rows that may be lost.
    pub(super) fn violations(&self, batch: &Batch) -> Query {
        // Rounded up, so that what `check` lets through is never stopped here.
        let allowed = (self.most * PARTS as f64).ceil() as i64;
        let group = self.partitioning().and(batch.partitions.as_ref()).map_or(lit(0), partition_number);
        let weighted = match self.target.key.is_empty() {
            true => {
                [(self.preview.outgoing.clone(), PARTS - allowed), (self.preview.incoming.clone(), -PARTS)]
            }
            false => [(self.removed(), PARTS), (self.all_rows(), -allowed)],
        };
        let [group_column, excess] = [GROUP, EXCESS].map(|name| Column::new(name, ColumnType::Int64));
        let [lost, spared] = weighted.map(|(rows, weight)| {
            rows.project([(group_column.clone(), group.clone()), (excess.clone(), lit(weight))])
        });
        let sums = lost.union(spared).aggregate(&[group_column], [(excess, Aggregate::Sum(col(EXCESS)))]);
        sums.filter(col(EXCESS).above(lit(0)))
    }

    fn partitioning(&self) -> Option<&Partitioning> {
        self.target.partitioning.as_ref().filter(|_| self.target.key.is_empty())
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
    for group in count_by_partition(sink, before_ddl(stored, rows), by, Vec::new()).await? {
        *counts.entry(group.partitions[0]).or_default() += group.rows;
    }
    Ok(counts)
}

/// The place of a row's partition in `set`, or -1 if it lies in another.
fn partition_number(set: &PartitionSet) -> Expr {
    let members: Vec<Partition> = set.members.iter().copied().collect();
    Expr::InPartitions(set.clone()).then_else(place_among(set.partitioning(), &members, 0), lit(-1))
}

/// It halves the `members`, since engines limit how deep an expression may nest.
fn place_among(by: &Partitioning, members: &[Partition], first: i64) -> Expr {
    if members.len() <= 1 {
        return lit(first);
    }
    let (lower, upper) = members.split_at(members.len() / 2);
    Expr::InPartitions(PartitionSet::new(by, lower.iter().copied()))
        .then_else(place_among(by, lower, first), place_among(by, upper, first + lower.len() as i64))
}
