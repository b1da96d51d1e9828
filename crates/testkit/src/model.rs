//! The contract of the keyed strategies, as a map in memory. It shares no code with them, so that it can judge them.

use std::collections::BTreeMap;

/// The strategies that keep this contract.
pub(crate) const KEYED: [&str; 3] = ["upsert", "append-log", "side-table-join"];

/// One row of a batch.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Change {
    pub key: (u32, u8),
    pub version: u8,
    pub is_delete: bool,
    /// The partition value, then the other columns.
    pub values: Vec<Option<String>>,
}

#[derive(Debug, Default)]
pub(crate) struct Model {
    pub is_ordered: bool,
    pub is_partial: bool,
    /// Whether a batch deletes the keys that it lacks.
    pub is_snapshot: bool,
    /// Each key's winner, which may be a delete.
    pub winners: BTreeMap<(u32, u8), Change>,
}

impl Model {
    pub(crate) fn apply(&mut self, batch: &[Change]) {
        for winner in self.winners.values_mut() {
            winner.is_delete |= self.is_snapshot && batch.iter().all(|change| change.key != winner.key);
        }
        let mut batch: Vec<&Change> = batch.iter().collect();
        // The sort is stable, so of two equal versions the later row is applied last.
        batch.sort_by_key(|change| self.rank(change));
        for change in batch {
            let mut next = change.clone();
            match self.winners.get(&change.key) {
                Some(old) if self.rank(old) > self.rank(change) => continue,
                Some(old) if self.is_partial && !old.is_delete => {
                    next.values
                        .iter_mut()
                        .zip(&old.values)
                        .for_each(|(new, old)| *new = new.take().or(old.clone()));
                }
                _ => {}
            }
            self.winners.insert(change.key, next);
        }
    }

    fn rank(&self, change: &Change) -> u8 {
        if self.is_ordered { change.version } else { 0 }
    }

    pub(crate) fn forget_deletes(&mut self, is_in_scope: impl Fn(&Change) -> bool) {
        self.winners.retain(|_, winner| !(winner.is_delete && is_in_scope(winner)));
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Change> {
        self.winners.values().filter(|winner| !winner.is_delete)
    }
}
