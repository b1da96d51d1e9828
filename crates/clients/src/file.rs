//! Databases that are files: where they are, and waiting for another process to finish with one.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use mergeline_core::{CancellationToken, Error, Result};

use crate::PATIENCE;

/// How long to wait between looks at a lock that another process holds.
const POLL: Duration = Duration::from_millis(10);

/// Repeats `attempt` for as long as it gives `None`, because another process has locked the file at `path`.
pub fn wait_for_file<T>(
    path: &Path,
    cancel: &CancellationToken,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let mut silent_since = Some(Instant::now());
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        if cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        if silent_since.take_if(|start| start.elapsed() >= PATIENCE).is_some() {
            tracing::info!("waiting for another process to finish with {}", path.display());
        }
        std::thread::sleep(POLL);
    }
}

/// The path in `sqlite:PATH` or `sqlite://PATH`.
pub fn path_from_url(url: &str) -> Result<PathBuf> {
    let (scheme, rest) = url.split_once(':').unwrap_or((url, ""));
    match rest.strip_prefix("//").unwrap_or(rest) {
        "" | ":memory:" => {
            Err(Error::usage(format!("a {scheme} URL needs a file, as in {scheme}:shop.{scheme}")))
        }
        path => Ok(path.into()),
    }
}

/// `path` from `folder` or, if it starts with a tilde, which a shell does not expand in a URL, from home.
pub fn located(path: &Path, folder: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(path))
}
