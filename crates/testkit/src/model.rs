//! The contract of the keyed strategies, as a map in memory.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Change {
    pub key: (u8, u8),
    pub version: u8,
    pub is_delete: bool,
    /// The partition value, then two more columns.
    pub values: [Option<String>; 3],
}

#[derive(Debug, Default)]
pub(crate) struct Model {
    pub is_ordered: bool,
    pub is_partial: bool,
    /// Each key's winner, which may be a delete.
    pub winners: BTreeMap<(u8, u8), Change>,
}

impl Model {
    pub(crate) fn apply(&mut self, batch: &[Change]) {
        let rank = |change: &Change| if self.is_ordered { change.version } else { 0 };
        let mut batch: Vec<&Change> = batch.iter().collect();
        // The sort is stable, so of two equal versions the later row is applied last.
        batch.sort_by_key(|change| rank(change));
        for change in batch {
            let mut next = change.clone();
            match self.winners.get(&change.key) {
                Some(old) if rank(old) > rank(change) => continue,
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

    pub(crate) fn forget_deletes(&mut self, is_in_scope: impl Fn(&Change) -> bool) {
        self.winners.retain(|_, winner| !(winner.is_delete && is_in_scope(winner)));
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Change> {
        self.winners.values().filter(|winner| !winner.is_delete)
    }
}
