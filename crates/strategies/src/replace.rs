//! The table is left with exactly the batch.
//!
//! Only its rows are swapped, and never the table, so its grants, indexes and views stay as they are.

use mergeline_core::{
    Batch, Intake, Result, Strategy, StrategyPlugin, Target, inventory,
    plan::{Layout, Plan, Query, Scope, Tally, Write},
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<Replace>("replace", "Leaves exactly the batch in the table", "type: replace").giving_way()
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Replace {
    /// Lets a batch with no rows empty the table. By default it is refused.
    allow_empty: bool,
}

impl Strategy for Replace {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        let mut intake = Intake::new(&target.table);
        intake.snapshot = Some("replace");
        intake.allow_empty = self.allow_empty;
        Ok(intake)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([target.table(&target.name)]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let (table, rows) = (target.table(&target.name), batch.rows.clone().select(&target.columns));
        let plan =
            Plan::default().previewed(Query::empty(&target.columns), Query::scan(&table), rows.clone());
        Ok(plan.write(Write::Replace(table, Scope::Everything, rows), Tally::Rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    #[test]
    fn partitions_that_the_batch_lacks_go_too() {
        let fixture = Fixture::new("type: replace");
        let plan = fixture.load(&fixture.batch());
        assert!(
            matches!(&plan.steps[..], [step] if matches!(step.write, Write::Replace(_, Scope::Everything, _)))
        );
    }
}
