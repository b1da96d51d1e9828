//! Soft deletes: the table has each key's last row, and a delete only marks it, so its values can still be read.

use mergeline_core::{
    Batch, Intake, Result, Strategy, StrategyPlugin, Target,
    data::{Column, ColumnType},
    inventory,
    plan::{DELETED, JoinKind, Layout, Merge, Plan, Query, ROW, Table, Tally, Write, col, lit},
    spec::{DeleteWhen, TargetSpec},
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<SoftDelete>(
        "soft-delete",
        "Keeps each key's last row, and marks it when it is deleted",
        "{type: soft-delete, delete_column: op, delete_when: [D]}",
    )
}

const IS_DELETED: &str = "is_deleted";

#[derive(Deserialize, JsonSchema)]
struct SoftDelete {
    /// The column that marks a row as a delete.
    delete_column: String,
    /// Its values that do, or `not_null`. By default it is a bool.
    #[serde(default)]
    delete_when: DeleteWhen,
}

fn mark() -> Column {
    Column::new(IS_DELETED, ColumnType::Bool)
}

fn table(target: &Target) -> Table {
    target.table(&target.name).with_columns([mark()]).unique_by(&target.key)
}

impl Strategy for SoftDelete {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        let mut intake = Intake::new(&target.table);
        intake.keyed = true;
        intake.delete_column = Some(self.delete_column.clone());
        intake.delete_when = self.delete_when.clone();
        intake.own_columns = vec![IS_DELETED.into()];
        Ok(intake)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        Ok(Layout::new([table(target)]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let (key, order) = (&target.key, [ROW.into()]);
        let rows = batch.rows.clone().filter(!col(DELETED)).latest(key, &order).with(mark(), lit(false));
        let deletes = batch.rows.clone().latest(key, &order).filter(col(DELETED));
        // The second write sees what the first left, so a row that the batch adds and deletes is kept too.
        let marked =
            Query::scan(&table(target)).join(JoinKind::Semi, deletes, key, None).with(mark(), lit(true));
        Ok(Plan::default()
            .write(Write::Merge(table(target), Merge::new(rows)), Tally::Rows)
            .write(Write::Merge(table(target), Merge::new(marked)), Tally::Deletes))
    }
}
