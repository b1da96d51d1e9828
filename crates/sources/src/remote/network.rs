//! Where transfers run. A source's methods block, and may be called with or without a runtime, so transfers
//! have one of their own.

use std::{
    error::Error as StdError,
    iter,
    sync::{LazyLock, mpsc},
    time::Duration,
};

use mergeline_core::{CancellationToken, Error, Result};
use tokio::runtime::{Builder, Runtime};
use tracing::Instrument;

/// How long a server may be silent. A whole transfer has no limit, since its file may be of any size.
pub(super) const SILENCE: Duration = Duration::from_secs(60);
pub(super) const USER_AGENT: &str = concat!("mergeline/", env!("CARGO_PKG_VERSION"));

static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
    install_tls();
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Error::from_cause(error).at("cannot start a thread"))
});

/// Without a chosen provider, rustls panics. An earlier choice stands.
#[allow(deprecated, reason = "ring lacks post-quantum algorithms, but the other clients use it too")]
fn install_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Blocks until `transfer` ends. Cancelling drops it, with its connections.
pub(super) fn wait_for<T: Send + 'static>(
    transfer: impl Future<Output = Result<T>> + Send + 'static,
    cancel: &CancellationToken,
) -> Result<T> {
    let ((sender, receiver), cancel) = (mpsc::channel(), cancel.clone());
    let task = async move { drop(sender.send(cancel.run_until_cancelled(transfer).await)) };
    RUNTIME.as_ref().map_err(Error::clone)?.spawn(task.in_current_span());
    let outcome = receiver.recv().map_err(|_| Error::fatal("a transfer ended with no result"))?;
    outcome.ok_or_else(Error::interrupted)?
}

/// `error`, its cause, the cause of that, and so on.
pub(super) fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

/// What the last of the causes says. That is the one that helps, and those before it quote URLs.
pub(super) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// Waits before the next try, longer after more `failures`.
pub(super) async fn pause(failures: u32) {
    tokio::time::sleep(Duration::from_millis(100) * 2_u32.pow(failures)).await;
}
