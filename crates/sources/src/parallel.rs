//! Work on several threads, with results in order. Few items are in flight, so memory stays flat.

use std::{collections::VecDeque, num::NonZero, panic::resume_unwind, thread};

use mergeline_core::{Error, Result};

/// One reader cannot feed more, and each holds a block in memory.
const MAX_WORKERS: usize = 4;

/// Passes `work(item)` to `take` for each item in order, and stops at the first error in that order.
///
/// An item is milliseconds of work, beside which starting a thread is free. A lone item starts none.
pub(crate) fn for_each_in_order<T: Send, U: Send>(
    items: impl Iterator<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Sync,
    mut take: impl FnMut(U) -> Result<()>,
) -> Result<()> {
    let mut items = items.peekable();
    let Some(first) = items.next().transpose()? else { return Ok(()) };
    if items.peek().is_none() {
        return take(work(first)?);
    }
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
    thread::scope(|scope| {
        let mut running = VecDeque::new();
        for item in [Ok(first)].into_iter().chain(items) {
            let is_last = item.is_err();
            let worker = thread::Builder::new().spawn_scoped(scope, || work(item?));
            running.push_back(worker.map_err(|error| Error::from_cause(error).at("cannot start a thread"))?);
            if is_last {
                break;
            }
            if running.len() > workers
                && let Some(oldest) = running.pop_front()
            {
                take(result_of(oldest)?)?;
            }
        }
        running.into_iter().try_for_each(|worker| take(result_of(worker)?))
    })
}

fn result_of<T>(worker: thread::ScopedJoinHandle<'_, T>) -> T {
    worker.join().unwrap_or_else(|panic| resume_unwind(panic))
}
