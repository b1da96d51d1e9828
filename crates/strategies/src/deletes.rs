//! How a batch says that a key is gone: by a row that marks it, or by lacking it. Every strategy with a key
//! has these options.

use mergeline_core::{
    Batch, Intake, Target,
    plan::{JoinKind, Plan, Query},
    spec::DeleteWhen,
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct DeleteOptions {
    /// The column that marks a row as a delete. It is not stored.
    delete_column: Option<String>,
    /// The values of `delete_column` that mark a delete, such as `[D]`, or `not_null`. By default it is a bool.
    delete_when: DeleteWhen,
    /// Takes each batch for a whole snapshot, and deletes the keys that it lacks.
    pub delete_missing: bool,
    /// With `delete_missing`, lets a batch with no rows delete every key. By default it is refused.
    allow_empty: bool,
}

impl DeleteOptions {
    /// What a strategy with a key needs of a batch for the table `home`.
    pub(crate) fn intake(&self, home: impl Into<String>) -> Intake {
        let mut intake = Intake::new(home);
        intake.keyed = true;
        intake.delete_column = self.delete_column.clone();
        intake.delete_when = self.delete_when.clone();
        intake.snapshot = self.delete_missing.then_some("delete_missing");
        intake.allow_empty = self.allow_empty;
        intake
    }

    /// Those of the `current` rows that go because the batch lacks their key, if any can. A rejected row may
    /// have any key, so none goes then.
    pub(crate) fn missing(&self, target: &Target, batch: &Batch, current: Query) -> Option<Query> {
        (self.delete_missing && !batch.has_rejects).then(|| untouched(target, batch, current))
    }

    /// Tells the user what `plan` does to the `current` rows. `before` and `after` are those of the batch's keys.
    pub(crate) fn explained(
        &self,
        mut plan: Plan,
        target: &Target,
        batch: &Batch,
        current: Query,
        [before, after]: [Query; 2],
    ) -> Plan {
        if self.delete_missing && batch.has_rejects {
            plan.warnings
                .push("`delete_missing` deletes no key in this run, because rows were rejected".into());
        }
        match self.missing(target, batch, current.clone()) {
            Some(_) => plan.previewed(Query::empty(&target.columns), current, after),
            None => plan.previewed(untouched(target, batch, current), before, after),
        }
    }
}

fn untouched(target: &Target, batch: &Batch, current: Query) -> Query {
    current.join(JoinKind::Anti, batch.rows.clone(), &target.key, None)
}
