//! The table holds the current rows. A second, narrow table remembers deletes.
//!
//! A change is applied only if neither table has a higher version of its key, so a late row never
//! overwrites a newer one and never revives a deleted one.

use mergeline_core::{
    Batch, Compaction, Intake, Result, Strategy, StrategyPlugin, Target,
    data::Column,
    helper_name, inventory,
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

fn current_rows(target: &Target) -> Table {
    target.table(&target.name).unique_by(&target.key)
}

/// Each key's newest delete. Without `order_by` a later batch always wins, so none is kept.
///
/// A delete stays here when its key comes back. That is harmless, since whatever it outranks, the
/// row that outranked it does too.
fn remembered_deletes(target: &Target) -> Option<Table> {
    let order_by = target.order_by.as_ref()?;
    let partition = target.partitioning.as_ref().map(|by| &by.column.name);
    let mut columns = target.columns.clone();
    columns.retain(|Column { name, .. }| {
        target.key.contains(name) || name == order_by || Some(name) == partition
    });
    columns.push(deleted_at());
    Some(Table::new(helper_name(&target.name, "deletes"), columns).unique_by(&target.key))
}

impl Strategy for Upsert {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        self.options.intake(target, target.table.clone())
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([current_rows(target)].into_iter().chain(remembered_deletes(target))))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let keyed = Keyed::new(&self.options, target);
        let (rows, deletes) = (current_rows(target), remembered_deletes(target));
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
        let (Some(deletes), Some(is_old)) = (remembered_deletes(target), keyed.is_forgettable(compaction))
        else {
            return Ok(Plan::default());
        };
        let forgotten = Scope::Where(scope.predicate().into_iter().fold(is_old, Expr::and));
        let nothing = Query::empty(&deletes.columns);
        Ok(Plan::default().write(Write::Replace(deletes, forgotten, nothing), Tally::Rows))
    }
}

#[cfg(test)]
mod tests {
    use mergeline_core::{
        data::Value,
        plan::{Node, lit, other},
    };

    use super::*;
    use crate::testing::{Fixture, TODAY, first_merge, names, scans, writes};

    #[test]
    fn without_a_version_every_change_wins_and_no_delete_is_remembered() {
        let fixture = Fixture::new("type: upsert, delete_column: gone");
        assert_eq!(fixture.layout().names().collect::<Vec<_>>(), ["t"]);
        let mut batch = fixture.batch();
        batch.has_deletes = true;
        let plan = fixture.load(&batch);
        assert_eq!(writes(&plan), ["merge t"]);
        assert_eq!(
            (&first_merge(&plan).only_if, &first_merge(&plan).delete_when),
            (&None, &Some(col(DELETED)))
        );
    }

    #[test]
    fn a_change_must_outrank_the_stored_row_and_any_remembered_delete() {
        let fixture = Fixture::new("type: upsert, order_by: ver");
        let plan = fixture.load(&fixture.batch());
        let merge = first_merge(&plan);
        assert_eq!(merge.only_if, Some(other("ver").is_null().or(col("ver").at_least(other("ver")))));
        assert!(scans(&merge.rows, "t__deletes"));
    }

    #[test]
    fn only_a_batch_with_deletes_writes_to_the_narrow_table() {
        let fixture = Fixture::new("type: upsert, order_by: ver, delete_column: gone");
        assert_eq!(names(&fixture.layout().tables[1].columns), ["id", "day", "ver", "_ml_deleted_at"]);
        let mut batch = fixture.batch();
        assert_eq!(writes(&fixture.load(&batch)), ["merge t"]);
        batch.has_deletes = true;
        let plan = fixture.load(&batch);
        assert_eq!(writes(&plan), ["merge t", "merge t__deletes"]);
        assert_eq!([plan.steps[0].tally, plan.steps[1].tally], [Tally::Changes, Tally::Nothing]);
    }

    #[test]
    fn a_batch_with_unique_keys_is_not_sorted() {
        let fixture = Fixture::new("type: upsert");
        let mut batch = fixture.batch();
        for is_unique in [true, false] {
            batch.keys_are_unique = is_unique;
            let plan = fixture.load(&batch);
            assert_eq!(
                first_merge(&plan).rows.reads(&|node| matches!(node, Node::Latest { .. })),
                !is_unique
            );
        }
    }

    #[test]
    fn the_merge_keeps_to_the_batchs_partitions_only_if_keys_never_move() {
        let moving = Fixture::new("type: upsert");
        assert_eq!(first_merge(&moving.load(&moving.batch())).within, None);
        let stable = Fixture::new("type: upsert, stable_partitions: true");
        assert_eq!(first_merge(&stable.load(&stable.batch())).within, stable.batch().partitions);
    }

    #[test]
    fn compaction_forgets_only_deletes_that_are_old_enough() {
        assert_eq!(Fixture::new("type: upsert, order_by: ver").compact(&[]).unwrap(), Plan::default());

        let plan =
            Fixture::new("type: upsert, order_by: ver, forget_deletes_after: 30d").compact(&[]).unwrap();
        assert_eq!(writes(&plan), ["replace t__deletes"]);
        let cutoff = lit(Value::Timestamp((TODAY as i64 - 30) * 86_400_000_000));
        let Write::Replace(_, scope, _) = &plan.steps[0].write else { panic!("{plan:?}") };
        assert_eq!(*scope, Scope::Where(cutoff.at_least(col("_ml_deleted_at"))));
    }
}
