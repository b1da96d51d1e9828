//! Every row is added, and none is ever changed.
//!
//! Nothing in the rows tells a repeat from news, so it takes a batch id or a landing folder to apply a batch once.

use mergeline_core::{
    Batch, Intake, Result, Strategy, StrategyPlugin, Target, inventory,
    plan::{Layout, Plan, Query, Tally, Write},
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<Append>("append", "Adds every row of the batch", "type: append").giving_way()
}

#[derive(Deserialize, JsonSchema)]
struct Append {}

impl Strategy for Append {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        Ok(Intake::new(&target.table))
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([target.table(&target.name)]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let (table, rows) = (target.table(&target.name), batch.rows.clone().select(&target.columns));
        let plan =
            Plan::default().previewed(Query::scan(&table), Query::empty(&target.columns), rows.clone());
        Ok(plan.write(Write::Insert(table, rows), Tally::Rows))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{Fixture, scans, writes};

    #[test]
    fn it_needs_no_key_and_never_reads_the_table() {
        let fixture = Fixture::with_target("", "type: append").unwrap();
        let plan = fixture.load(&fixture.batch());
        assert_eq!(writes(&plan), ["insert t"]);
        assert!(!scans(plan.steps[0].write.rows(), "t"));
    }
}
