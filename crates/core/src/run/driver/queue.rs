//! One run at a time for each target within a process. Sinks exclude other processes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use crate::{CancellationToken, Error, Result, error::quoted};

type Queues = BTreeMap<(String, String), Weak<Queue<()>>>;

static QUEUES: Mutex<Queues> = Mutex::new(BTreeMap::new());

/// Waits until no other run in this process has `table` in the sink labelled `sink`. The turn lasts until
/// the guard is dropped.
pub(super) async fn wait_for_turn(
    sink: String,
    table: &str,
    cancel: &CancellationToken,
) -> Result<OwnedMutexGuard<()>> {
    let queue = queue_of(sink, table);
    if let Ok(turn) = queue.clone().try_lock_owned() {
        return Ok(turn);
    }
    tracing::info!("waiting for another run of {} in this program", quoted(table));
    cancel.run_until_cancelled(queue.lock_owned()).await.ok_or_else(Error::interrupted)
}

fn queue_of(sink: String, table: &str) -> Arc<Queue<()>> {
    let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
    queues.retain(|_, queue| queue.strong_count() > 0);
    let slot = queues.entry((sink, table.to_lowercase())).or_default();
    let queue = slot.upgrade().unwrap_or_default();
    *slot = Arc::downgrade(&queue);
    queue
}
