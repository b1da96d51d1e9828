//! The table holds the current rows. A second, narrow table remembers deletes.

use mergeline_core::{
    Batch, Compaction, Intake, Result, Strategy, StrategyPlugin, Target, helper_name, inventory,
    plan::{DELETED, Expr, Layout, Plan, Query, Scope, Table, Tally, Write, col},
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keyed::{Keyed, KeyedOptions, deleted_at};

inventory::submit! {
    StrategyPlugin::new::<Upsert>(
        "upsert",
        "Merges each key's newest change into the table",
        "{type: upsert, order_by: updated_at, delete_column: deleted}",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Upsert {
    #[serde(flatten)]
    options: KeyedOptions,
}

fn rows(target: &Target) -> Table {
    target.table(&target.name).unique_by(&target.key)
}

/// Each key's newest delete. Without `order_by` a later batch always wins, so none is kept.
///
/// A delete stays here when its key comes back. That is harmless, since whatever it outranks, the
/// row that outranked it does too.
fn deletes(target: &Target) -> Option<Table> {
    let order_by = target.order_by.as_ref()?;
    let partition = target.partitioning.as_ref().map(|by| &by.column.name);
    let is_kept = |name: &String| target.key.contains(name) || name == order_by || Some(name) == partition;
    let columns = target.columns.iter().filter(|column| is_kept(&column.name)).cloned().chain([deleted_at()]);
    Some(Table::new(helper_name(&target.name, "deletes"), columns.collect()).unique_by(&target.key))
}

impl Strategy for Upsert {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        self.options.intake(target, target.table.clone())
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([rows(target)].into_iter().chain(deletes(target))))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let keyed = Keyed::new(&self.options, target);
        let (rows, deletes) = (rows(target), deletes(target));
        let mut history = keyed.stored_versions(&rows, batch, false);
        let mut winners = keyed.winners(batch, batch.rows.clone());
        if let Some(deletes) = &deletes {
            history = history.union(keyed.stored_versions(deletes, batch, true));
            winners = keyed.unless_outranked(winners, deletes);
        }

        let mut merge = keyed.merge(keyed.completed(batch, &history).unwrap_or(winners));
        merge.delete_when = batch.has_deletes.then(|| col(DELETED));
        merge.within = keyed.reach(batch);
        let visible = Query::scan(&rows);
        let mut plan = Plan::default().write(Write::Merge(rows, merge), Tally::Changes);
        if let Some(deletes) = deletes.filter(|_| batch.has_deletes) {
            let newest = keyed.winners(batch, batch.rows.clone().filter(col(DELETED)));
            let merge = keyed.merge(newest.with(deleted_at(), Expr::CommitTime).select(&deletes.columns));
            plan = plan.write(Write::Merge(deletes, merge), Tally::Nothing);
        }
        Ok(keyed.previewed(plan, batch, visible, history))
    }

    fn compact(&self, target: &Target, compaction: &Compaction) -> Result<Plan> {
        let keyed = Keyed::new(&self.options, target);
        let scope = keyed.compaction_scope(compaction)?;
        let (Some(deletes), Some(is_old)) = (deletes(target), keyed.is_forgettable(compaction)) else {
            return Ok(Plan::default());
        };
        let forgotten = Scope::Where(scope.predicate().into_iter().fold(is_old, Expr::and));
        let nothing = Query::empty(&deletes.columns);
        Ok(Plan::default().write(Write::Replace(deletes, forgotten, nothing), Tally::Rows))
    }
}
