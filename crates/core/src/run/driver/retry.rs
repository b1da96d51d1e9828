//! The retry policy: which failures are tried again, after what pause, and for how long.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{Instant, sleep};

use crate::{CancellationToken, Error, ErrorKind, Result};

/// Conflicts and rate limits pass once rivals are done, which on a warehouse can take long.
const BUSY_DEADLINE: Duration = Duration::from_secs(30 * 60);
/// Long enough for a server to restart.
const UNREACHABLE_DEADLINE: Duration = Duration::from_secs(60);

/// A statement that ends its own session would otherwise be tried until [`BUSY_DEADLINE`].
const MOST_FRESH_STARTS: u32 = 10;

pub(super) struct Retries {
    pauses: ExponentialBackoff,
    /// The kind of the last failure, and since when failures have been of that kind.
    streak: Option<(ErrorKind, Instant)>,
    first_failure: Option<Instant>,
    /// How often the sink was lost and came back.
    fresh_starts: u32,
}

impl Default for Retries {
    fn default() -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(8))
            .with_jitter()
            .without_max_times();
        Self { pauses: pauses.build(), streak: None, first_failure: None, fresh_starts: 0 }
    }
}

impl Retries {
    /// Notes that the sink has answered. If it was lost, the next loss is a new one, with its own deadlines.
    pub(super) fn note_contact(&mut self) {
        if matches!(self.streak, Some((ErrorKind::Unknown, _))) && self.fresh_starts < MOST_FRESH_STARTS {
            *self = Self { fresh_starts: self.fresh_starts + 1, ..Self::default() };
        }
    }

    /// Waits before another try, or gives back the error to end with.
    pub(super) async fn wait(&mut self, error: Error, cancel: &CancellationToken) -> Result<()> {
        let kind = error.kind();
        if !matches!(kind, ErrorKind::Retry | ErrorKind::Stale | ErrorKind::Unknown) {
            return Err(error);
        }
        self.streak.take_if(|(last, _)| *last != kind);
        let streak = self.streak.get_or_insert((kind, Instant::now())).1.elapsed();
        let total = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if total >= BUSY_DEADLINE || (kind == ErrorKind::Unknown && streak >= UNREACHABLE_DEADLINE) {
            let gave_up = Error::fatal(format!("gave up after {} s: {}", total.as_secs(), error.message()));
            let hint = error.hint().unwrap_or("nothing was written; try again later").to_owned();
            return Err(gave_up.with_hint(hint).caused_by(error));
        }
        match kind {
            ErrorKind::Stale => tracing::info!("starting again: {}", error.message()),
            _ => tracing::warn!("trying again: {}", error.message()),
        }
        let pause = self.pauses.next().unwrap_or_default();
        cancel.run_until_cancelled(sleep(pause)).await.ok_or_else(Error::interrupted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn time_until_giving_up(kind: ErrorKind) -> Duration {
        let (mut retries, start) = (Retries::default(), Instant::now());
        while retries.wait(Error::new(kind, "no"), &CancellationToken::new()).await.is_ok() {}
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn each_kind_has_its_deadline() {
        assert_eq!(time_until_giving_up(ErrorKind::Fatal).await, Duration::ZERO);
        assert!((60..77).contains(&time_until_giving_up(ErrorKind::Unknown).await.as_secs()));
        assert!((1800..1817).contains(&time_until_giving_up(ErrorKind::Retry).await.as_secs()));
    }

    #[tokio::test(start_paused = true)]
    async fn each_loss_of_the_sink_gets_its_own_minute_but_not_for_ever() {
        let (mut retries, cancel, mut losses) = (Retries::default(), CancellationToken::new(), 0);
        while retries.wait(Error::new(ErrorKind::Unknown, "lost"), &cancel).await.is_ok() {
            losses += 1;
            retries.note_contact();
            sleep(BUSY_DEADLINE).await;
        }
        assert_eq!(losses, MOST_FRESH_STARTS + 1);
    }
}
