//! What a database can tell of its open transactions, whose rows no reader sees yet.

/// The transactions of a database's other sessions at one moment. Times are microseconds since 1970, by the
/// database's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// That moment.
    pub now: i64,
    /// When the oldest of them began, if there is any.
    pub oldest_start: Option<i64>,
    /// Whether one is prepared for a two-phase commit. Such a one does not say when it began.
    pub has_prepared: bool,
    /// Why some may be hidden.
    pub blindness: Option<Blindness>,
}

impl Activity {
    /// A view that misses no transaction.
    pub fn new(now: i64, oldest_start: Option<i64>) -> Self {
        Self { now, oldest_start, has_prepared: false, blindness: None }
    }

    /// Whether every transaction that was open at `moment` has ended.
    pub(super) fn is_past(&self, moment: i64) -> bool {
        !self.has_prepared && self.oldest_start.is_none_or(|start| start > moment)
    }
}

/// Why a session cannot see all of a database's transactions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blindness {
    /// They are on the primary.
    Replica,
    /// Its role may only see its own.
    NoPrivilege,
    /// The server is set not to track them.
    NotTracked,
}
