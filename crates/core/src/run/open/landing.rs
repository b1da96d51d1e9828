//! Landing folders: which of a batch's files the pipeline has not loaded yet.

use super::{
    file_history::{FileHistory, Standing},
    opened::Request,
};
use crate::{
    Error, Result,
    error::{listed, quoted},
    run::ledger::{Ledger, loaded_files},
    sink::Sink,
    source::{FileIdentity, Source},
};

/// How many files a message names.
const NAMED: usize = 10;

/// The files of a batch that are to be loaded.
#[derive(Default)]
pub(super) struct NewFiles {
    /// Their places in [`Source::names`].
    pub places: Vec<usize>,
    pub identities: Vec<FileIdentity>,
    pub warnings: Vec<String>,
}

/// Picks the new ones among the `files` of `source`. A changed one refuses the batch.
pub(super) async fn new_files(
    sink: &mut dyn Sink,
    &Request { load, stored, ownership, .. }: &Request<'_>,
    source: &dyn Source,
    files: Vec<FileIdentity>,
) -> Result<NewFiles> {
    let (names, loaded) = (source.names(), loaded_files(sink, &stored.ledger, ownership, &files).await?);
    let history = FileHistory::new(&loaded, source, &files, ownership);
    let (mut new, mut skipped, mut changed, mut shared) = (NewFiles::default(), Vec::new(), Vec::new(), None);
    for (at, file) in files.iter().enumerate() {
        match history.standing(file) {
            Standing::Loaded => skipped.push(&names[at]),
            Standing::Changed(since) if !load.reload_changed => changed.push((&names[at], since)),
            standing => {
                if let Standing::Shared(other) = standing {
                    shared.get_or_insert((&names[at], &other.name));
                }
                new.places.push(at);
                new.identities.push(file.clone());
            }
        }
    }
    if let Some((_, since)) = changed.first() {
        let owner = since.author.as_ref().map(|author| author.name.as_str());
        let way_out = ownership.way_out(owner, owner.is_none());
        let names = listed(changed.iter().take(NAMED).map(|(name, _)| name));
        return Err(Error::refused(format!("files have changed since they were loaded: {names}"))
            .with_hint(format!("load each again with --source FILE, or move it out of the way{way_out}")));
    }
    if load.reload_changed && !skipped.is_empty() {
        let names = listed(skipped.iter().take(NAMED));
        tracing::info!("skipping what was loaded before: {names}; to load a file again, give it a new name");
    }
    new.warnings.extend(missing_records(&stored.ledger));
    new.warnings.extend(shared.map(|(file, other)| {
        let (file, other) = (quoted(file), quoted(other));
        format!("{other} has loaded {file} into this table too; if both are meant to, say `renamed_from: []`")
    }));
    Ok(new)
}

fn missing_records(ledger: &Ledger) -> Option<String> {
    let files = &ledger.tables.files;
    (ledger.commits() > 0 && !ledger.has(files)).then(|| {
        format!("there is no {} to say which files were loaded, so all count as new", quoted(&files.name))
    })
}
