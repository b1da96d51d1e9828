//! What keeps a batch from being applied twice: batch ids, and the files that were loaded before.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use xxhash_rust::xxh3::xxh3_128;

use super::{
    Load, Outcome, Report, Run,
    ledger::{self, BATCH_ID, DIGEST},
    origin::blocking,
    stored::Stored,
};
use crate::{
    Error, Result,
    data::Value,
    error::{listed, quoted},
    plan::{Write, col},
    source::FileIdentity,
};

impl Run<'_> {
    /// Hashes the files, if anything depends on what they hold.
    pub(super) async fn identify(&mut self, load: &Load) -> Result<Vec<FileIdentity>> {
        let is_needed = load.batch_id.is_some() || self.pipeline.source.only_new_files;
        let Some(source) = load.files.clone().filter(|_| is_needed) else { return Ok(Vec::new()) };
        let cancel = self.cancel.clone();
        blocking(move || {
            let identify =
                |file| if cancel.is_cancelled() { Err(Error::interrupted()) } else { source.identify(file) };
            (0..source.names().len()).map(identify).collect()
        })
        .await
    }

    pub(super) async fn was_applied(
        &mut self,
        stored: &Stored,
        load: &Load,
        digest: Option<&str>,
        report: &mut Report,
    ) -> Result<bool> {
        let (Some(id), Some(digest)) = (&load.batch_id, digest) else { return Ok(false) };
        let Some(earlier) = stored.find_run(self.sink, BATCH_ID, id).await? else { return Ok(false) };
        if earlier.digest.as_deref() != Some(digest) {
            let message = format!(
                "the batch id {} was applied in commit {}, with other content",
                quoted(id),
                earlier.number
            );
            return Err(Error::refused(message).with_hint("give a corrected batch a new id"));
        }
        (report.outcome, report.commit) = (Outcome::AlreadyApplied, Some(earlier.number));
        Ok(true)
    }

    pub(super) async fn new_files(
        &mut self,
        stored: &Stored,
        load: &Load,
        names: &[String],
        identities: Vec<FileIdentity>,
    ) -> Result<Vec<(usize, FileIdentity)>> {
        let loaded = match stored.catalog.contains_key(&stored.ledger.files.name) {
            true => stored.ledger.loaded_files(self.sink).await?,
            false => Default::default(),
        };
        let past = Past::new(&loaded, &identities);
        let (old, files): (Vec<_>, Vec<_>) =
            identities.iter().cloned().enumerate().partition(|(_, file)| past.has_content(file));
        if load.reload_changed && !old.is_empty() {
            let names = listed(old.iter().take(10).map(|(at, _)| &names[*at]));
            tracing::info!(
                "skipping what was loaded before: {names}; to load a file again, give it a new name"
            );
        }
        let changed: Vec<_> =
            files.iter().filter(|(_, file)| past.has_path(file)).map(|(at, _)| &names[*at]).collect();
        if changed.is_empty() || load.reload_changed {
            return Ok(files);
        }
        Err(Error::refused(format!(
            "files have changed since they were loaded: {}",
            listed(changed.iter().take(10))
        ))
        .with_hint("load each again with --source FILE, or move it out of the way"))
    }

    pub(super) async fn remember_files(
        &mut self,
        stored: &Stored,
        files: &[FileIdentity],
    ) -> Result<Option<Write>> {
        if files.is_empty() {
            return Ok(None);
        }
        let table = &stored.ledger.files;
        let rows: Vec<_> =
            files.iter().map(|file| vec![Value::from(&*file.path), Value::from(&*file.digest)]).collect();
        let staged = self.stage_rows("files", &table.columns[1..], &rows).await?;
        Ok(Some(ledger::record(table, staged, &[("path", col("path")), (DIGEST, col(DIGEST))])))
    }
}

/// The files that were loaded. Paths start from the pipeline's folder, so moving the pipeline turns
/// `in/a.csv` into `../in/a.csv`, which must not load the whole folder again.
struct Past<'a> {
    digests: &'a BTreeMap<String, String>,
    /// The paths that no file has now, by digest.
    vanished: BTreeMap<&'a String, Vec<&'a Path>>,
    vanished_paths: BTreeSet<&'a Path>,
}

impl<'a> Past<'a> {
    fn new(digests: &'a BTreeMap<String, String>, present: &[FileIdentity]) -> Self {
        let present: BTreeSet<&String> = present.iter().map(|file| &file.path).collect();
        let mut vanished: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, digest) in digests.iter().filter(|(path, _)| !present.contains(path)) {
            vanished.entry(digest).or_default().push(downward(path));
        }
        Self { digests, vanished_paths: vanished.values().flatten().copied().collect(), vanished }
    }

    /// Whether `file` was loaded as it is now.
    fn has_content(&self, file: &FileIdentity) -> bool {
        let new = downward(&file.path);
        let mut twins = self.vanished.get(&file.digest).into_iter().flatten();
        match self.digests.get(&file.path) {
            Some(digest) => *digest == file.digest,
            None => twins.any(|old| old.ends_with(new) || new.ends_with(old)),
        }
    }

    /// Whether a file was loaded from where `file` is.
    fn has_path(&self, file: &FileIdentity) -> bool {
        self.digests.contains_key(&file.path) || self.vanished_paths.contains(downward(&file.path))
    }
}

fn downward(path: &str) -> &Path {
    Path::new(path.trim_start_matches("../"))
}

/// What a batch id stands for: the content, and the partitions that it was to replace. It is stored.
pub(super) fn content_digest<'a>(
    parts: impl IntoIterator<Item = &'a String>,
    load: &'a Load,
) -> Option<String> {
    load.batch_id.as_ref()?;
    let partitions: BTreeSet<&String> = load.partitions.iter().collect();
    let text: String = parts.into_iter().chain(partitions).map(|part| format!("{part}\n")).collect();
    Some(format!("{:032x}", xxh3_128(text.as_bytes())))
}
