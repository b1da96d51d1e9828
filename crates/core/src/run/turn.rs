//! One run at a time for each target within a process. Sinks exclude other processes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

type Queues = BTreeMap<(String, String), Weak<Queue<()>>>;

static QUEUES: Mutex<Queues> = Mutex::new(BTreeMap::new());

pub(super) async fn take(sink: &str, table: &str) -> OwnedMutexGuard<()> {
    let queue = {
        let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let slot = queues.entry((sink.to_owned(), table.to_lowercase())).or_default();
        let queue = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&queue);
        queue
    };
    queue.lock_owned().await
}
