//! Work on several threads, with results in order.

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
    let mut finish = |worker: thread::ScopedJoinHandle<'_, Result<U>>| {
        take(worker.join().unwrap_or_else(|panic| resume_unwind(panic))?)
    };
    thread::scope(|scope| {
        let mut running = VecDeque::new();
        for item in [Ok(first)].into_iter().chain(items) {
            let is_last = item.is_err();
            let worker = thread::Builder::new().spawn_scoped(scope, || work(item?));
            running
                .push_back(worker.map_err(|error| Error::fatal(format!("cannot start a thread: {error}")))?);
            if is_last {
                break;
            }
            if running.len() > workers {
                running.pop_front().map_or(Ok(()), &mut finish)?;
            }
        }
        running.into_iter().try_for_each(finish)
    })
}
