//! Ctrl-C and SIGTERM: the first asks runs to roll back, and the second stops waiting for that.

use mergeline_core::{CancellationToken, Error, Result};

use crate::exit::Exit;

pub(crate) fn cancel_on_signal(cancel: &CancellationToken) -> Result<()> {
    #[cfg(unix)]
    let listeners = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt()), signal(SignalKind::terminate())]
    };
    #[cfg(windows)]
    let listeners = [tokio::signal::windows::ctrl_c()];

    for listener in listeners {
        let (mut listener, cancel) = (listener.map_err(Error::from_cause)?, cancel.clone());
        tokio::spawn(async move {
            while listener.recv().await.is_some() {
                if cancel.is_cancelled() {
                    tracing::error!(
                        "stopped without waiting; `mergeline history` shows whether the batch landed"
                    );
                    std::process::exit(Exit::Interrupted.code().into());
                }
                cancel.cancel();
            }
        });
    }
    Ok(())
}
