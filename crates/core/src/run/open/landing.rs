//! Landing folders: which of a batch's files the pipeline has not loaded yet.
//!
//! A file is known by its path from the pipeline's folder and by its bytes. Moving the pipeline changes the
//! path of every file, and must not make them new. Yet a file at a new path is new, whatever it holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use super::opened::Request;
use crate::{
    Error, Result,
    error::{listed, quoted},
    run::ledger::{Author, Ledger, LoadedFile, loaded_files},
    sink::Sink,
    source::FileIdentity,
};

/// How many files a message names.
const NAMED: usize = 10;

/// The files that are to be loaded, each with its place in `names`. A changed one refuses the batch.
pub(super) async fn new_files(
    sink: &mut dyn Sink,
    &Request { load, stored, ownership, .. }: &Request<'_>,
    names: &[String],
    files: Vec<FileIdentity>,
) -> Result<Vec<(usize, FileIdentity)>> {
    let loaded = loaded_files(sink, &stored.ledger, ownership).await?;
    let history = History::new(&loaded, &files, &ownership.author);
    let (mut new, mut skipped, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for (at, file) in files.iter().enumerate() {
        match history.standing(file) {
            Standing::Loaded => skipped.push(&names[at]),
            Standing::Changed(since) if !load.reload_changed => changed.push((&names[at], since)),
            Standing::Changed(_) | Standing::New => new.push((at, file.clone())),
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
    Ok(new)
}

pub(super) fn warning(ledger: &Ledger) -> Option<String> {
    let files = &ledger.tables.files;
    (ledger.commits() > 0 && !ledger.has(files)).then(|| {
        format!("there is no {} to say which files were loaded, so all count as new", quoted(&files.name))
    })
}

enum Standing<'a> {
    New,
    Loaded,
    /// It was loaded like this, with other bytes.
    Changed(&'a LoadedFile),
}

/// The loaded files, by the paths under which they may appear now. Every list has the newest load first.
#[derive(Default)]
struct History<'a> {
    by_path: BTreeMap<String, Vec<&'a LoadedFile>>,
    /// Files that are not where they were, and were loaded through another `source:`. By their paths less
    /// any leading `../`, which is all that differs if the pipeline went down into a folder.
    displaced: BTreeMap<&'a str, Vec<&'a LoadedFile>>,
    /// Those of them whose very folder is gone, by digest. It may have been moved as a whole.
    folder_gone: BTreeMap<&'a str, Vec<&'a Path>>,
}

impl<'a> History<'a> {
    fn new(loaded: &'a [LoadedFile], present: &[FileIdentity], author: &Author) -> Self {
        let present: BTreeSet<&str> = present.iter().map(|file| file.path.as_str()).collect();
        let (mut history, folder) = (Self::default(), author.folder());
        let mut folder_exists = BTreeMap::new();
        for file in loaded {
            // The files either went along with a pipeline that moved, or stayed where they were.
            let old_folder =
                file.author.as_ref().filter(|old| old.file != author.file).map(|old| old.folder());
            let place = normalized(&old_folder.as_ref().unwrap_or(&folder).join(&file.path));
            let stayed = old_folder.map(|_| path_from(&folder, &place)).filter(|path| *path != file.path);
            let paths: Vec<String> = [file.path.clone()].into_iter().chain(stayed).collect();

            let has_other_source =
                file.author.as_ref().is_none_or(|old| old.source_options != author.source_options);
            if has_other_source && !paths.iter().any(|path| present.contains(path.as_str())) {
                history.displaced.entry(downward(&file.path)).or_default().push(file);
                let parent = place.parent().unwrap_or(&place).to_owned();
                // Format 1 does not say where the pipeline was.
                if file.author.is_none()
                    || !*folder_exists.entry(parent).or_insert_with_key(|path| path.is_dir())
                {
                    history
                        .folder_gone
                        .entry(&file.digest)
                        .or_default()
                        .push(Path::new(downward(&file.path)));
                }
            }
            paths.into_iter().for_each(|path| history.by_path.entry(path).or_default().push(file));
        }
        history
    }

    fn standing(&self, file: &FileIdentity) -> Standing<'a> {
        let loads = (self.by_path.get(&file.path))
            .or_else(|| self.by_path.get(&as_in_format_1(&file.path)))
            .or_else(|| self.displaced.get(downward(&file.path)));
        let path = Path::new(downward(&file.path));
        let mut twins = self.folder_gone.get(file.digest.as_str()).into_iter().flatten();
        match loads.map(Vec::as_slice) {
            Some(loads) if is_as_last_loaded(file, loads) => Standing::Loaded,
            Some([last, ..]) => Standing::Changed(last),
            _ if twins.any(|old| old.ends_with(path) || path.ends_with(old)) => Standing::Loaded,
            _ => Standing::New,
        }
    }
}

/// Whether `file` is as one of its path's `loads` left it. Only the last counts, unless the path may
/// stand for several files: those of pipelines that were all inherited from, or names that format 1 confused.
fn is_as_last_loaded(file: &FileIdentity, loads: &[&LoadedFile]) -> bool {
    let Some(last) = loads.first() else { return false };
    loads.iter().filter(|load| load.digest == file.digest).any(|load| {
        let is_confused = load.author.is_none() && load.path.contains(char::REPLACEMENT_CHARACTER);
        load.number == last.number || is_confused
    })
}

fn downward(path: &str) -> &str {
    path.trim_start_matches("../")
}

/// A path notes bytes that are not UTF-8 in braces after U+FFFD. Format 1 kept only the U+FFFD.
fn as_in_format_1(path: &str) -> String {
    let mut parts = path.split("\u{fffd}{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |path, part| {
        format!("{path}\u{fffd}{}", part.split_once('}').map_or(part, |(_, rest)| rest))
    })
}

/// `path` with each `..` worked out.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

/// The way from `folder` to `file`, as a [`FileIdentity`] has it.
fn path_from(folder: &Path, file: &Path) -> String {
    let shared = folder.iter().zip(file).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).collect::<Vec<_>>().join("/")
}
