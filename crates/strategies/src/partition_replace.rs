//! Whole partitions are swapped for the batch's rows, with no join and no key.
//!
//! A partition that the batch neither has rows in nor names is never read or changed.

use mergeline_core::{
    Batch, Error, Intake, Result, Strategy, StrategyPlugin, Target, inventory,
    plan::{Expr, Layout, Plan, Query, Scope, Tally, Write, lit},
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<PartitionReplace>(
        "partition-replace",
        "Replaces exactly the partitions that the batch has rows in",
        "type: partition-replace",
    )
}

#[derive(Deserialize, JsonSchema)]
struct PartitionReplace {}

impl Strategy for PartitionReplace {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        target.partition_by.as_ref().ok_or_else(unpartitioned)?;
        let mut intake = Intake::new(&target.table);
        intake.named_partitions = true;
        Ok(intake)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([target.table(&target.name)]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let partitions = batch.partitions.clone().ok_or_else(unpartitioned)?;
        let (table, rows) = (target.table(&target.name), batch.rows.clone().select(&target.columns));
        let is_replaced = Expr::InPartitions(partitions.clone());
        let outgoing = Query::scan(&table).filter(is_replaced.clone());
        // A plain NOT would also drop the rows of the NULL partition, for which the test is NULL.
        let kept = Query::scan(&table).filter(is_replaced.then_else(lit(false), lit(true)));
        let replace = Write::Replace(table, Scope::Partitions(partitions), rows.clone());
        Ok(Plan::default().write(replace, Tally::Rows).previewed(kept, outgoing, rows))
    }
}

fn unpartitioned() -> Error {
    Error::usage("partition-replace needs `target.partition_by`")
        .with_hint("name the date, timestamp or integer column that divides the table")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, names, scans, writes};

    #[test]
    fn the_batchs_partitions_are_replaced_without_reading_the_table() {
        let fixture = Fixture::new("type: partition-replace");
        let plan = fixture.load(&Batch::new(&fixture.target, &["2025-03-01", "NULL"]).unwrap());
        assert_eq!(writes(&plan), ["replace t"]);
        let Write::Replace(_, Scope::Partitions(days), rows) = &plan.steps[0].write else {
            panic!("{plan:?}")
        };
        assert_eq!((days.len(), days.has_null()), (2, true));
        assert_eq!(names(rows.columns()), ["id", "day", "v", "ver"]);
        assert!(!scans(rows, "t"));
        assert_eq!(plan.preview.unwrap().incoming, *rows);
    }

    #[test]
    fn there_is_nothing_to_compact() {
        assert_eq!(Fixture::new("type: partition-replace").compact(&[]).unwrap(), Plan::default());
    }

    #[test]
    fn a_target_without_partitions_is_refused() {
        let error = Fixture::with_target("", "type: partition-replace").err().unwrap();
        assert!(error.message().contains("needs `target.partition_by`"), "{error}");
    }
}
