//! Every change is appended to a log, and a view picks each key's latest live row.

use mergeline_core::{
    Batch, Compaction, Intake, Result, Strategy, StrategyPlugin, Target, helper_name, inventory,
    plan::{DELETED, Layout, Plan, Query, Table, Tally, Write, col},
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keyed::{Keyed, KeyedOptions, log_table, scan_within};

inventory::submit! {
    StrategyPlugin::new::<AppendLog>(
        "append-log",
        "Appends every change to a log; a view shows each key's latest live row",
        "{type: append-log, order_by: updated_at, delete_column: deleted, forget_deletes_after: 30d}",
    )
}

#[derive(Deserialize, JsonSchema)]
struct AppendLog {
    #[serde(flatten)]
    options: KeyedOptions,
}

fn log(target: &Target) -> Table {
    log_table(target, "log")
}

impl AppendLog {
    fn view(&self, target: &Target) -> Query {
        Keyed::new(&self.options, target)
            .newest_for_view(&log(target))
            .filter(!col(DELETED))
            .select(&target.columns)
    }
}

impl Strategy for AppendLog {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        self.options.intake(target, helper_name(&target.table, "log"))
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([log(target)]).with_view(&target.name, self.view(target)))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let (keyed, log) = (Keyed::new(&self.options, target), log(target));
        let history = keyed.logged_versions(&log, batch);
        let plan = Plan::default().write(keyed.append(log, batch, &history), Tally::Rows);
        Ok(keyed.previewed(plan, batch, self.view(target), history))
    }

    fn compact(&self, target: &Target, compaction: &Compaction) -> Result<Plan> {
        let (keyed, log) = (Keyed::new(&self.options, target), log(target));
        let scope = keyed.compaction_scope(compaction)?;
        let is_needed = (!col(DELETED)).or(keyed.is_remembered(compaction));
        let survivors = keyed.newest(scan_within(&log, &scope)).filter(is_needed);
        Ok(Plan::default().write(Write::Replace(log, scope, survivors), Tally::Rows))
    }
}
