//! History with `changed_at`. Each change takes its place in its key's [timeline], however late it comes.
//!
//! A snapshot does not say when a key left or came back. That is dated by the greatest `changed_at` in it.

use mergeline_core::{
    Batch,
    data::{Column, ColumnType},
    plan::{Aggregate, DELETED, Expr, JoinKind, Plan, Query, Tally, Unchanged, Write, col, lit, other},
};

use super::{
    seen::Seen,
    timeline::{self, holds_at},
    versions::{IS_CURRENT, VALID_FROM, VALID_TO, Versions, flag},
};

/// The time of the key's newest change in earlier batches.
const SEEN_AT: &str = "_ml_seen_at";
const SNAPSHOT_AT: &str = "_ml_snapshot_at";
/// When the key's last version started or, if it has, ended.
const LAST_EDGE: &str = "_ml_last_edge";
const LAST_CHANGE: &str = "_ml_last_change";

pub(super) struct Dated<'a> {
    versions: &'a Versions<'a>,
    changed_at: &'a Column,
    pub seen: Seen<'a>,
}

impl<'a> Dated<'a> {
    /// `None` without `changed_at`.
    pub(super) fn new(versions: &'a Versions<'a>) -> Option<Self> {
        let changed_at = versions.changed_at?;
        Some(Self { versions, changed_at, seen: Seen::new(versions, changed_at) })
    }

    pub(super) fn load(&self, batch: &Batch) -> Plan {
        let versions = self.versions;
        let (news, unchanged) = self.news_and_unchanged(batch);
        let news = news.shared();
        let dated = match versions.deletes.delete_missing {
            true => self.dated_in_snapshot(batch, news.clone()),
            false => news.clone().with(versions.time(VALID_FROM), self.time()),
        };
        let merge = timeline::merge(versions, &self.seen, self.changed_at, &news, dated);

        let mut plan = Plan::default();
        if let Some(missing) = versions.deletes.missing(versions.target, batch, versions.current()) {
            let end = later(later(col(VALID_FROM), col(SEEN_AT)), col(SNAPSHOT_AT));
            let ended = versions.closed(self.with_clocks(batch, missing), end);
            plan = plan.write(versions.store(ended), Tally::Deletes);
        }
        plan = plan.write(Write::Merge(versions.table.clone(), merge), Tally::Rows);
        for write in self.seen.remember(batch) {
            plan = plan.write(write, Tally::Nothing);
        }
        plan.unchanged = Some(Unchanged::Exactly(unchanged));

        let is_late = other(&self.changed_at.name).above(self.time());
        let timely = versions.join(
            versions.newest(batch),
            JoinKind::Anti,
            Query::scan(&self.seen.newest),
            Some(is_late),
        );
        plan = versions.explained(plan, batch, timely);
        if let Some(preview) = &mut plan.preview {
            preview.history = Some(versions.of_keys(&batch.rows).select(&versions.target.columns));
            preview.past = Some(batch.rows.clone().filter(!col(DELETED)));
        }
        plan
    }

    fn time(&self) -> Expr {
        col(&self.changed_at.name)
    }

    /// The batch's rows for the keys of which it tells anything new, and those for the other keys.
    fn news_and_unchanged(&self, batch: &Batch) -> (Query, Query) {
        let versions = self.versions;
        let is_current = other(IS_CURRENT).and(self.time().at_least(other(&self.changed_at.name)));
        // In a snapshot, a row that equals a past version may be one that has come back.
        let was_so = if versions.deletes.delete_missing { is_current } else { holds_at(self.time()) };
        let is_known = Some(was_so.and(versions.is_same()));
        let [news, known] = [JoinKind::Anti, JoinKind::Semi]
            .map(|kind| versions.join(batch.rows.clone(), kind, versions.near(batch), is_known.clone()));
        if batch.keys_are_unique {
            return (news, known);
        }
        // A known row matters again if another change comes before it.
        [JoinKind::Semi, JoinKind::Anti]
            .map(|kind| versions.join(batch.rows.clone(), kind, news.clone(), None))
            .into()
    }

    /// `rows` with [`SEEN_AT`] and [`SNAPSHOT_AT`].
    fn with_clocks(&self, batch: &Batch, rows: Query) -> Query {
        let versions = self.versions;
        let seen = (Query::scan(&self.seen.newest).with(versions.time(SEEN_AT), self.time()))
            .select(&versions.key_and([versions.time(SEEN_AT)]));
        let greatest =
            batch.rows.clone().aggregate(&[], [(versions.time(SNAPSHOT_AT), Aggregate::Max(self.time()))]);
        let greatest = greatest.shared();
        // It has one row, which a key that all rows share joins to each of them.
        let any = Column::new("_ml_any", ColumnType::Int64);
        let [rows, greatest] = [versions.join(rows, JoinKind::Left, seen, None), greatest]
            .map(|rows| rows.with(any.clone(), lit(0)));
        rows.join(JoinKind::Inner, greatest, &[any.name], None)
    }

    /// `news` with the time from which each is valid. A key's newest row takes effect after all its versions,
    /// although an earlier snapshot may have dated one of them later than the row's `changed_at`.
    fn dated_in_snapshot(&self, batch: &Batch, news: Query) -> Query {
        let versions = self.versions;
        let [edge, change] = [LAST_EDGE, LAST_CHANGE].map(|name| versions.time(name));
        let last = (versions.of_keys(&news).latest(&versions.target.key, &[VALID_FROM.into()]))
            .with(edge.clone(), col(IS_CURRENT).then_else(col(VALID_FROM), col(VALID_TO)))
            .with(change.clone(), self.time())
            .select(&versions.key_and([edge, change, flag(IS_CURRENT)]));
        let rows = self.with_clocks(batch, versions.join(news, JoinKind::Left, last, None));

        let is_newest = later(col(LAST_CHANGE), col(SEEN_AT)).above(self.time()).is_not_true();
        let is_behind = col(IS_CURRENT)
            .then_else(col(LAST_EDGE).above(self.time()), col(LAST_EDGE).at_least(self.time()));
        let from = is_newest.and(is_behind).then_else(later(col(LAST_EDGE), col(SNAPSHOT_AT)), self.time());
        rows.with(versions.time(VALID_FROM), from)
    }
}

/// The later of two times, or the first if the second is NULL.
fn later(first: Expr, second: Expr) -> Expr {
    second.clone().above(first.clone()).then_else(second, first)
}
