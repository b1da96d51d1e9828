//! History without `changed_at`. A batch is one moment, that of its commit, so only each key's last row counts,
//! and no change is ever late.

use mergeline_core::{
    Batch,
    data::Value,
    plan::{DELETED, Expr, JoinKind, Plan, Query, Tally, Unchanged, col, lit, other},
};

use super::versions::{IS_CURRENT, VALID_FROM, VALID_TO, Versions, flag};

const NOW: &str = "_ml_now";

pub(super) fn load(versions: &Versions<'_>, batch: &Batch) -> Plan {
    let (target, newest) = (versions.target, versions.newest(batch));
    let is_stored = other(IS_CURRENT).and(versions.is_same());
    let [unchanged, news] = [JoinKind::Semi, JoinKind::Anti]
        .map(|kind| versions.join(newest.clone(), kind, versions.near(batch), Some(is_stored.clone())));

    let missing = versions.deletes.missing(target, batch, versions.current().select(&versions.key_and([])));
    let missing = missing.map(|keys| keys.select_or_null(&target.columns).with(flag(DELETED), lit(true)));
    let has_deletes = batch.has_deletes || missing.is_some();
    let changes = missing
        .into_iter()
        .fold(news.select(&[&target.columns[..], &[flag(DELETED)]].concat()), Query::union);
    // One reading of the clock, so that each version ends exactly when the next starts.
    let changes = changes.with(versions.time(NOW), Expr::CommitTime).shared();

    let mut plan = Plan::default();
    if has_deletes {
        let ended = ended_by(versions, batch, changes.clone().filter(col(DELETED)));
        plan = plan.write(versions.store(ended), Tally::Deletes);
    }
    let changes = changes.filter(!col(DELETED));
    let replaced = ended_by(versions, batch, changes.clone());
    plan = plan.write(versions.store(replaced.union(started_by(versions, changes))), Tally::Rows);
    plan.unchanged = Some(Unchanged::Exactly(unchanged));
    versions.explained(plan, batch, newest)
}

fn ended_by(versions: &Versions<'_>, batch: &Batch, changes: Query) -> Query {
    let ends = changes.select(&versions.key_and([versions.time(NOW)]));
    let current = versions.near(batch).filter(col(IS_CURRENT));
    versions.closed(versions.join(current, JoinKind::Inner, ends, None), col(NOW))
}

fn started_by(versions: &Versions<'_>, changes: Query) -> Query {
    (changes.with(versions.time(VALID_FROM), col(NOW)))
        .with(versions.time(VALID_TO), lit(Value::Null))
        .with(flag(IS_CURRENT), lit(true))
}
