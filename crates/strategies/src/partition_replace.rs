//! Whole partitions are swapped for the batch's rows, with no join and no key.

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
        let kept = Query::scan(&table).filter(is_replaced.then_else(lit(false), lit(true)));
        let replace = Write::Replace(table, Scope::Partitions(partitions), rows.clone());
        Ok(Plan::default().write(replace, Tally::Rows).previewed(kept, outgoing, rows))
    }
}

fn unpartitioned() -> Error {
    Error::usage("partition-replace needs `target.partition_by`")
        .with_hint("name the date, timestamp or integer column that divides the table")
}
