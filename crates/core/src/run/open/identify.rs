//! Hashes a batch's files, for `only_new_files` and batch ids.

use std::sync::Arc;

use crate::{
    CancellationToken, Error, Result,
    run::context::blocking,
    source::{FileIdentity, Source},
};

/// The identities of the `files` at these places in [`Source::names`]. Those at `kept` are still to be read.
pub(super) async fn identify(
    source: &Arc<dyn Source>,
    files: &[usize],
    kept: &[usize],
    cancel: &CancellationToken,
) -> Result<Vec<FileIdentity>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let (source, needed, files, cancel) =
        (source.clone(), [kept, files].concat(), files.to_vec(), cancel.clone());
    blocking(move || {
        source.prepare(&needed, &cancel)?;
        files.into_iter().map(|file| identify_one(&*source, file, &cancel)).collect()
    })
    .await
}

fn identify_one(source: &dyn Source, file: usize, cancel: &CancellationToken) -> Result<FileIdentity> {
    if cancel.is_cancelled() {
        return Err(Error::interrupted());
    }
    Ok(FileIdentity { version: source.version(file), ..source.identify(file)? })
}
