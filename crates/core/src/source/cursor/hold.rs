//! Holding a cursor behind open transactions.
//!
//! A row takes its time or its id before it commits, but within its transaction. So once all transactions have
//! ended that were open when a value was the greatest, no row below that value can appear: it is *settled*.

use std::time::Duration;

use async_trait::async_trait;

use super::{
    mark::Waiting,
    order::{at_moment, lesser},
};
use crate::{
    Result,
    data::{ColumnType, Value, text::SECOND},
    source::activity::{Activity, Blindness},
};

/// Most transactions end within these few pauses, which spares the next run from reading this one's rows again.
const PAUSES: [u64; 6] = [2, 8, 20, 70, 150, 250];
/// A transaction takes its start time a moment before others can see that it is open.
const MARGIN: i64 = SECOND;
/// The most by which a time with no zone can lie behind UTC.
const FARTHEST_WEST: i64 = 12 * 3600 * SECOND;
const LONG_TRANSACTION: i64 = 600 * SECOND;

/// A database, asked about those who write to the source.
#[async_trait]
pub trait Writers: Send {
    /// Its open transactions, if it is an engine that tells.
    async fn activity(&mut self) -> Result<Option<Activity>>;

    /// The text of the cursor's greatest value now, if it has any.
    async fn greatest(&mut self) -> Result<Option<String>>;
}

/// What was seen of the writers before the rows were read.
pub(super) struct Hold {
    greatest: Option<String>,
    /// A moment just after `greatest` was found.
    seen_at: i64,
    pub activity: Activity,
}

impl Hold {
    pub(super) async fn find(writers: &mut dyn Writers) -> Result<Option<Self>> {
        if writers.activity().await?.is_none() {
            return Ok(None);
        }
        let greatest = writers.greatest().await?;
        let Some(mut activity) = writers.activity().await? else { return Ok(None) };
        let seen_at = activity.now;
        for pause in PAUSES {
            if activity.is_past(seen_at) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            activity = writers.activity().await?.unwrap_or(activity);
        }
        Ok(Some(Self { greatest, seen_at, activity }))
    }

    /// The greatest settled value, if one is known, and what is still to wait for. `earlier` is what the last run
    /// waited for.
    pub(super) fn settled(
        &self,
        earlier: Option<Waiting>,
        ty: &ColumnType,
    ) -> (Option<Value>, Option<Waiting>) {
        let newest = self.greatest_as(ty);
        if self.activity.is_past(self.seen_at) {
            return (newest, None);
        }
        let newest = newest.map(|value| Waiting { value: value.to_string(), since: self.seen_at });
        match earlier {
            Some(earlier) if self.activity.is_past(earlier.since) => {
                (Value::parse(&earlier.value, ty), newest)
            }
            earlier => (None, earlier.or(newest)),
        }
    }

    /// A value from the future, or `infinity`, says nothing of what the open transactions hold.
    fn greatest_as(&self, ty: &ColumnType) -> Option<Value> {
        let greatest = Value::parse(self.greatest.as_deref()?, ty);
        greatest.into_iter().chain(at_moment(self.seen_at - MARGIN, ty)).reduce(lesser)
    }

    /// The least time that an open transaction can have taken from the clock.
    pub(super) fn before_oldest(&self, ty: &ColumnType) -> Option<Value> {
        let oldest = self.activity.oldest_start.filter(|_| !self.activity.has_prepared)?;
        at_moment(oldest - if *ty == ColumnType::Timestamp { MARGIN } else { FARTHEST_WEST }, ty)
    }

    pub(super) fn delay_warning(&self) -> Option<String> {
        let age = self.activity.oldest_start.map_or(0, |start| self.activity.now - start);
        let holder = match self.activity.has_prepared {
            true => "a prepared transaction".to_owned(),
            false if age >= LONG_TRANSACTION => {
                format!("a transaction that began {} minutes ago", age / SECOND / 60)
            }
            false => return None,
        };
        Some(format!("{holder} holds the cursor back; until it ends, each run reads the newer rows again"))
    }
}

/// The warning for a source with no `lookback`, unless `hold` makes one needless.
pub(super) fn late_commit_warning(hold: Option<&Hold>) -> Option<String> {
    let (cause, remedy) = match hold.map(|hold| hold.activity.blindness) {
        Some(None) => return None,
        Some(Some(Blindness::Replica)) => (", since a replica cannot see them", "read from the primary, or "),
        Some(Some(Blindness::NoPrivilege)) => {
            (", since this role cannot see them", "grant it pg_read_all_stats, or ")
        }
        Some(Some(Blindness::NotTracked)) => {
            (", since the server does not track them", "turn track_activities on, or ")
        }
        None => ("", ""),
    };
    Some(format!(
        "the cursor may pass the rows of transactions that commit late{cause}; {remedy}set `lookback` to cover the \
         longest of them, or to 0 if none can"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(oldest_start: Option<i64>, earlier: Option<(&str, i64)>) -> (Option<Value>, Option<String>) {
        let hold =
            Hold { greatest: Some("90".into()), seen_at: 100, activity: Activity::new(101, oldest_start) };
        let earlier = earlier.map(|(value, since)| Waiting { value: value.into(), since });
        let (settled, waiting) = hold.settled(earlier, &ColumnType::Int64);
        (settled, waiting.map(|waiting| waiting.value))
    }

    #[test]
    fn a_value_is_settled_once_the_transactions_of_its_moment_have_ended() {
        assert_eq!(settled(None, Some(("40", 50))), (Some(Value::Int64(90)), None));
        assert_eq!(settled(Some(101), None), (Some(Value::Int64(90)), None));
        assert_eq!(settled(Some(70), None), (None, Some("90".into())));
        assert_eq!(settled(Some(70), Some(("40", 50))), (Some(Value::Int64(40)), Some("90".into())));
        assert_eq!(settled(Some(30), Some(("40", 50))), (None, Some("40".into())));
    }
}
