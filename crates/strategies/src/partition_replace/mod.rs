//! Whole partitions are swapped for the batch's rows, with no join and no key. With `replace_by`, it is
//! smaller [groups] of rows that are swapped.
//!
//! A partition that the batch neither has rows in nor names is never read or changed.

mod groups;

use mergeline_core::{
    Batch, Error, Intake, Result, Strategy, StrategyPlugin, Target, inventory,
    plan::{Expr, Layout, Plan, Query, Scope, Tally, Write},
    spec::{NameList, TargetSpec},
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<PartitionReplace>(
        "partition-replace",
        "Replaces exactly the partitions, or the groups, that the batch has rows in",
        "type: partition-replace",
    )
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PartitionReplace {
    /// Columns whose values make a group of rows. Only the groups that the batch has rows in are replaced,
    /// each within its partition.
    replace_by: Option<NameList>,
}

impl Strategy for PartitionReplace {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        let mut intake = Intake::new(&target.table);
        intake.replace_by = self.replace_by.clone().map(|names| names.0).unwrap_or_default();
        if intake.replace_by.is_empty() {
            target.partition_by.as_ref().ok_or_else(undivided)?;
            intake.named_partitions = true;
        }
        Ok(intake)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([groups::table(target)]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        if target.replace_by.is_empty() {
            replace_partitions(target, batch)
        } else {
            Ok(groups::replace(target, batch))
        }
    }
}

fn replace_partitions(target: &Target, batch: &Batch) -> Result<Plan> {
    let partitions = batch.partitions.clone().ok_or_else(undivided)?;
    let (table, rows) = (groups::table(target), batch.rows.clone().select(&target.columns));
    let is_replaced = Expr::InPartitions(partitions.clone());
    let outgoing = Query::scan(&table).filter(is_replaced.clone());
    let kept = Query::scan(&table).filter(is_replaced.is_not_true());
    let replace = Write::Replace(table, Scope::Partitions(partitions), rows.clone());
    Ok(Plan::default().write(replace, Tally::Rows).previewed(kept, outgoing, rows))
}

fn undivided() -> Error {
    Error::usage("partition-replace needs `target.partition_by` or `replace_by`").with_hint(
        "name the date, timestamp or integer column that divides the table, or any column in `replace_by`; \
         to replace all rows, use the strategy `replace`",
    )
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
