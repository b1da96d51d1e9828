//! When each key had a change. One that left no trace among the versions still ends a late one before it.
//!
//! The newest time has a table of its own, with one row for each key. The released `scd2` crate keeps the same
//! table, so that either of the two can go on with the other's target.

use mergeline_core::{
    Batch,
    data::Column,
    helper_name,
    plan::{JoinKind, Merge, Query, SortKey, Table, WindowFunction, Write, col, other},
};

use super::versions::Versions;

/// The time in `__earlier`. Its reserved name marks the table as one that may be made again if it is missing.
const AT: &str = "_ml_at";
const NEXT: &str = "_ml_next";

pub(super) struct Seen<'a> {
    versions: &'a Versions<'a>,
    changed_at: &'a Column,
    /// Each key's greatest `changed_at`.
    pub newest: Table,
    /// Its others.
    pub earlier: Table,
}

impl<'a> Seen<'a> {
    pub(super) fn new(versions: &'a Versions<'a>, changed_at: &'a Column) -> Self {
        let target = versions.target;
        let newest = Table::new(helper_name(&target.name, "seen"), versions.key_and([changed_at.clone()]))
            .unique_by(&target.key);
        let earlier = Table::new(helper_name(&target.name, "earlier"), versions.key_and([versions.time(AT)]))
            .unique_by(&[&target.key[..], &[AT.into()]].concat());
        Self { versions, changed_at, newest, earlier }
    }

    /// All the times of the keys that `rows` have.
    pub(super) fn of_keys(&self, rows: &Query) -> Query {
        let earlier = self.versions.look_up(&self.earlier, rows).with(self.changed_at.clone(), col(AT));
        self.versions.look_up(&self.newest, rows).union(earlier)
    }

    /// Remembers the times of `batch`.
    ///
    /// Of a snapshot only each key's newest is kept, or one that dates all its rows anew would be stored whole each day.
    pub(super) fn remember(&self, batch: &Batch) -> Vec<Write> {
        let (newest, time) = (self.versions.newest(batch), &self.changed_at.name);
        let is_covered = Some(other(time).at_least(col(time)));
        let newer = self.versions.join(newest, JoinKind::Anti, Query::scan(&self.newest), is_covered);
        let advance = Write::Merge(self.newest.clone(), Merge::new(newer.select(&self.newest.columns)));
        if self.versions.deletes.delete_missing {
            return vec![advance];
        }
        vec![Write::Insert(self.earlier.clone(), self.superseded(batch)), advance]
    }

    /// The times, stored or in `batch`, that are not their key's newest and are not yet among the earlier ones.
    fn superseded(&self, batch: &Batch) -> Query {
        let (columns, time) = (&self.newest.columns, &self.changed_at.name);
        let times =
            batch.rows.clone().select(columns).union(self.versions.look_up(&self.newest, &batch.rows));
        let next = (self.changed_at.renamed(NEXT), WindowFunction::Next(time.clone()));
        let superseded = (times.window(&self.newest.key, vec![SortKey::ascending(time)], [next]))
            .filter(col(NEXT).above(col(time)))
            .with(self.versions.time(AT), col(time))
            .select(&self.earlier.columns);
        superseded.join(JoinKind::Anti, Query::scan(&self.earlier), &self.earlier.key, None)
    }
}
