//! Whether a file of a landing folder has been loaded, perhaps under another path or another pipeline's name.
//!
//! A file is known by its path from the pipeline's folder and by its bytes. Moving the pipeline changes the
//! path of every file, and must not make them new. Yet a file at a new path is new, whatever it holds.
//!
//! A version only stands in for reading the bytes again. It can show that a file is loaded, and nothing else.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use crate::{
    run::ledger::{Author, LoadedFile, Ownership},
    source::{FileIdentity, Source},
};

/// How often a file is recorded for the sake of its version. In a folder that is copied afresh for each run,
/// no version lasts, and every commit would record every file again.
const MOST_RECORDS: usize = 5;

pub(super) enum Standing<'a> {
    New,
    /// It is new to the pipeline, but this one, which reads in another way, has loaded it.
    Shared(&'a Author),
    Loaded,
    /// It was loaded like this, with other bytes.
    Changed(&'a LoadedFile),
}

/// The loaded files, by the paths under which they may appear now. Every list has the newest load first.
#[derive(Default)]
pub(super) struct FileHistory<'a> {
    by_path: BTreeMap<String, Vec<&'a LoadedFile>>,
    /// Files at paths that the source no longer reaches. By those paths less any leading `../`, which is
    /// all that differs if the pipeline went up or down a folder.
    displaced: BTreeMap<&'a str, Vec<&'a LoadedFile>>,
    /// The paths of those whose very folder is gone, by digest. It may have been moved as a whole.
    folder_gone: BTreeMap<&'a str, Vec<&'a Path>>,
    /// Who else has loaded a file, by its path from this pipeline's folder and its digest.
    of_others: BTreeMap<(String, String), Vec<&'a Author>>,
    /// Their loads, by that path.
    others_by_path: BTreeMap<String, Vec<&'a LoadedFile>>,
    /// Those others whose loads count as this pipeline's, since they are gone or have the same `source:`.
    stand_ins: BTreeSet<&'a Author>,
}

impl<'a> FileHistory<'a> {
    /// `present` are the paths of the files that `source` has now.
    pub(super) fn new(
        loaded: &'a [LoadedFile],
        source: &dyn Source,
        present: &[String],
        ownership: &Ownership,
    ) -> Self {
        let present: BTreeSet<&str> = present.iter().map(String::as_str).collect();
        let (mut history, author) = (Self::default(), &ownership.author);
        let mut folder_exists = BTreeMap::new();
        for file in loaded.iter().filter(|file| file.is_own) {
            if is_url(&file.path) {
                history.by_path.entry(file.path.clone()).or_default().push(file);
                continue;
            }
            // The file either went along with a pipeline that moved, or stayed where it was.
            let has_moved = file.author.as_ref().is_some_and(|then| then.file != author.file);
            let stayed = has_moved.then(|| path_from(&author.folder(), &place_of(file, author)));
            let paths: BTreeSet<String> = stayed.into_iter().chain([file.path.clone()]).collect();
            if !paths.iter().any(|path| present.contains(path.as_str()) || source.would_list(path)) {
                let place = place_of(file, author);
                let folder = place.parent().unwrap_or(&place).to_owned();
                // Format 1 does not say where the pipeline was, so neither where the folder was.
                let is_there = file.author.is_some()
                    && *folder_exists.entry(folder).or_insert_with_key(|folder| folder.is_dir());
                history.add_displaced(file, is_there);
            }
            paths.into_iter().for_each(|path| history.by_path.entry(path).or_default().push(file));
        }
        history.add_others(loaded, author);
        history
    }

    fn add_displaced(&mut self, file: &'a LoadedFile, folder_is_there: bool) {
        self.displaced.entry(downward(&file.path)).or_default().push(file);
        if !folder_is_there {
            self.folder_gone.entry(&file.digest).or_default().push(Path::new(downward(&file.path)));
        }
    }

    fn add_others(&mut self, loaded: &'a [LoadedFile], author: &Author) {
        for file in loaded.iter().filter(|file| !file.is_own) {
            let Some(other) = file.author.as_deref() else { continue };
            let path = match is_url(&file.path) {
                true => file.path.clone(),
                false => path_from(&author.folder(), &place_of(file, author)),
            };
            self.others_by_path.entry(path.clone()).or_default().push(file);
            self.of_others.entry((path, file.digest.clone())).or_default().push(other);
        }
        self.stand_ins = self.of_others.values().flatten().copied().collect();
        self.stand_ins
            .retain(|other| other.source_options == author.source_options || other.signature_now().is_none());
    }

    /// The pipeline's loads of what is now at `path`.
    fn loads(&self, path: &str) -> Option<&Vec<&'a LoadedFile>> {
        (self.by_path.get(path))
            .or_else(|| self.by_path.get(&as_in_format_1(path)))
            .or_else(|| self.displaced.get(downward(path)))
    }

    /// The file at `path`, if its `version` shows that it is loaded. The answer has no version to record.
    pub(super) fn loaded_with(&self, path: &str, version: &str) -> Option<FileIdentity> {
        let mut loads = self.loads(path).into_iter().chain(self.others_by_path.get(path)).flatten();
        let load = loads.find(|load| load.version.as_deref() == Some(version))?;
        let file = FileIdentity::new(path, &load.digest);
        matches!(self.standing(&file), Standing::Loaded).then_some(file)
    }

    /// Whether to record a loaded `file` again, so that later runs know it by its new version.
    pub(super) fn wants_version_of(&self, file: &FileIdentity, ownership: &Ownership) -> bool {
        let Some(loads @ [last, ..]) = self.loads(&file.path).map(Vec::as_slice) else { return false };
        // What is only inherited must stay so, since `renamed_from` may yet disown it.
        let owner = last.author.as_ref().map(|author| author.name.as_str());
        let records = loads.iter().take_while(|load| load.digest == file.digest).count();
        file.version.is_some()
            && ownership.wrote(owner, owner.is_none())
            && (1..MOST_RECORDS).contains(&records)
    }

    pub(super) fn standing(&self, file: &FileIdentity) -> Standing<'a> {
        let loads = self.loads(&file.path);
        let others =
            self.of_others.get(&(file.path.clone(), file.digest.clone())).map_or(&[][..], Vec::as_slice);
        match (loads.map(Vec::as_slice), others.first()) {
            (Some(loads), _) if is_as_last_loaded(file, loads) => Standing::Loaded,
            _ if others.iter().any(|other| self.stand_ins.contains(other)) => Standing::Loaded,
            (Some([last, ..]), _) => Standing::Changed(last),
            _ if self.moved_with_its_folder(file) => Standing::Loaded,
            (_, Some(other)) => Standing::Shared(other),
            (_, None) => Standing::New,
        }
    }

    fn moved_with_its_folder(&self, file: &FileIdentity) -> bool {
        let path = Path::new(downward(&file.path));
        let mut twins = self.folder_gone.get(file.digest.as_str()).into_iter().flatten();
        twins.any(|old| old.ends_with(path) || path.ends_with(old))
    }
}

/// Where `file` was when it was loaded. For format 1, that is as if `author` had not moved since.
fn place_of(file: &LoadedFile, author: &Author) -> PathBuf {
    normalized(&file.author.as_deref().unwrap_or(author).folder().join(&file.path))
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

/// A URL is the same from every folder.
pub(super) fn is_url(path: &str) -> bool {
    path.contains("://")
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
