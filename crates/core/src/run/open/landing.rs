//! Landing folders: which of a batch's files the pipeline has not loaded yet.
//!
//! A file that was loaded with its present version is not read. Any other is hashed, and its bytes decide.
//! Hashing stops once the batch is full, so a backlog is fetched a batch at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    file_history::{FileHistory, Standing},
    identify::identify,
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
    /// What to remember: these files, and loaded ones that have the same bytes under a new version.
    pub records: Vec<FileIdentity>,
    /// The digests of all files that were looked at, whether new or not, in order.
    pub digests: Vec<String>,
    /// Whether files were left for another batch.
    pub has_more: bool,
    /// The names of the first few that were loaded before.
    pub skipped: Vec<String>,
    /// Why the batch may not be loaded, if a file has changed.
    pub refusal: Option<Error>,
    pub warnings: Vec<String>,
}

/// Files by their places in [`Source::names`].
type Identities = BTreeMap<usize, FileIdentity>;

/// Picks the first new files of `source`, up to `most`.
pub(super) async fn new_files(
    sink: &mut dyn Sink,
    request: &Request<'_>,
    source: &Arc<dyn Source>,
    most: usize,
) -> Result<NewFiles> {
    let &Request { run, stored, ownership, .. } = request;
    let (paths, mut known) = paths(request, source).await?;
    let loaded = loaded_files(sink, &stored.ledger, ownership, &paths).await?;
    let history = FileHistory::new(&loaded, &**source, &paths, ownership);

    // Two URLs that differ only in their query have one path. In separate commits, each would make the other
    // look changed, for ever.
    let most = if BTreeSet::from_iter(&paths).len() < paths.len() { usize::MAX } else { most };
    let mut unsure = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        match source.version(at).and_then(|version| history.loaded_with(path, &version)) {
            Some(file) => drop(known.insert(at, file)),
            None => unsure.push(at),
        }
    }
    let (mut places, mut waiting) = (Vec::new(), &unsure[..]);
    while places.len() < most && !waiting.is_empty() {
        let next;
        (next, waiting) = waiting.split_at(waiting.len().min(most - places.len()));
        let unhashed: Vec<usize> = next.iter().copied().filter(|at| !known.contains_key(at)).collect();
        let hashed = identify(source, &unhashed, &places, &run.cancel).await?;
        known.extend(unhashed.into_iter().zip(hashed));
        let files = next.iter().filter_map(|at| known.get_key_value(at));
        places.extend(
            files.filter(|(_, file)| !matches!(history.standing(file), Standing::Loaded)).map(|(at, _)| at),
        );
    }
    for at in waiting {
        known.remove(at);
    }
    Ok(NewFiles { has_more: !waiting.is_empty(), ..judge(request, &source.names(), &history, known) })
}

/// The path of each file. One with no version is hashed to learn it, and those identities are given too.
async fn paths(request: &Request<'_>, source: &Arc<dyn Source>) -> Result<(Vec<String>, Identities)> {
    let given: Vec<_> = (0..source.names().len()).map(|at| source.version(at).and(source.path(at))).collect();
    let others: Vec<usize> = (0..given.len()).filter(|&at| given[at].is_none()).collect();
    let hashed = identify(source, &others, &[], &request.run.cancel).await?;
    let hashed: Identities = others.into_iter().zip(hashed).collect();
    let paths = given
        .into_iter()
        .enumerate()
        .filter_map(|(at, path)| path.or_else(|| Some(hashed.get(&at)?.path.clone())));
    Ok((paths.collect(), hashed))
}

/// Sorts `files` into the new, the loaded and the changed.
fn judge(
    &Request { load, stored, ownership, .. }: &Request<'_>,
    names: &[String],
    history: &FileHistory<'_>,
    files: Identities,
) -> NewFiles {
    let (mut new, mut skipped, mut changed, mut shared) = (NewFiles::default(), Vec::new(), Vec::new(), None);
    for (at, file) in files {
        new.digests.push(file.digest.clone());
        match history.standing(&file) {
            Standing::Loaded => {
                skipped.push(&names[at]);
                new.records.extend(history.wants_version_of(&file, ownership).then_some(file));
            }
            Standing::Changed(since) if !load.reload_changed => changed.push((&names[at], since)),
            standing => {
                if let Standing::Shared(other) = standing {
                    shared.get_or_insert((&names[at], &other.name));
                }
                new.places.push(at);
                new.records.push(file);
            }
        }
    }
    new.refusal = changed.first().map(|(_, since)| {
        let owner = since.author.as_ref().map(|author| author.name.as_str());
        let way_out = ownership.way_out(owner, owner.is_none());
        let names = listed(changed.iter().take(NAMED).map(|(name, _)| name));
        Error::refused(format!("files have changed since they were loaded: {names}"))
            .with_hint(format!("load each again with --source FILE, or move it out of the way{way_out}"))
    });
    new.skipped = skipped.into_iter().take(NAMED).cloned().collect();
    new.warnings.extend(missing_records(&stored.ledger));
    new.warnings.extend(shared.map(|(file, other)| {
        let (file, other) = (quoted(file), quoted(other));
        format!("{other} has loaded {file} into this table too; if both are meant to, say `renamed_from: []`")
    }));
    new
}

fn missing_records(ledger: &Ledger) -> Option<String> {
    let files = &ledger.tables.files;
    (ledger.commits() > 0 && !ledger.has(files)).then(|| {
        format!("there is no {} to say which files were loaded, so all count as new", quoted(&files.name))
    })
}
