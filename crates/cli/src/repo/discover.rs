//! From paths and names to pipeline files.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use mergeline_core::{
    Error, Result, quoted,
    spec::{PipelineFile, Project, suggest},
};
use mergeline_testkit::is_test_file;
use walkdir::{DirEntry, WalkDir};

/// Folders that tools fill, and that hold no pipeline of the user's. Hidden ones are passed over too.
const PASSED_OVER: [&str; 3] = ["target", "node_modules", "venv"];

#[derive(Default)]
pub(super) struct Found<'a> {
    pub files: Vec<PipelineFile<'a>>,
    /// For each file, whether it was asked for, and not just met while looking for a name.
    pub wanted: Vec<bool>,
    pub tests: Vec<PathBuf>,
    /// Whether these are all of the project's pipelines.
    pub is_whole: bool,
    pub problems: Vec<Error>,
    /// Why files that were only met on the way cannot be parsed.
    unreadable: Vec<Error>,
    /// Each file's place, by its real path.
    places: BTreeMap<PathBuf, usize>,
}

pub(super) fn find<'a>(project: &'a Project, paths: &[PathBuf]) -> Result<Found<'a>> {
    let root = project.folder().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let has_root = paths.iter().any(|path| path.canonicalize().ok() == root.canonicalize().ok());
    let (existing, names): (Vec<&PathBuf>, Vec<&PathBuf>) = paths.iter().partition(|path| path.exists());
    if let Some(path) = names.iter().find(|path| is_yaml(path) || path.components().count() > 1) {
        return Err(Error::usage(format!("there is no file {}", quoted(path.to_string_lossy()))));
    }
    let mut found = Found { is_whole: paths.is_empty() || !names.is_empty() || has_root, ..Found::default() };
    if paths.is_empty() || !names.is_empty() {
        found.walk(project, root, paths.is_empty());
    }
    for path in existing {
        match path.is_dir() {
            true => found.walk(project, path, true),
            false if is_test_file(path) => {
                found.add(project, &mergeline_testkit::pipeline_of(path), true, true)
            }
            false => found.add(project, path, true, true),
        }
    }
    for name in names.iter().map(|name| name.to_string_lossy()) {
        match found.files.iter().position(|file| file.name() == name) {
            Some(at) => found.wanted[at] = true,
            None => {
                // One of them may be the pipeline that was meant.
                found.problems.append(&mut found.unreadable);
                let advice = suggest(&name, found.files.iter().map(PipelineFile::name));
                found
                    .problems
                    .push(Error::usage(format!("there is no file or pipeline {}; {advice}", quoted(&name))));
            }
        }
    }
    found.is_whole &= found.unreadable.is_empty();
    found.unreadable.iter().for_each(|error| tracing::warn!("{error}"));
    Ok(found)
}

impl<'a> Found<'a> {
    fn walk(&mut self, project: &'a Project, folder: &Path, is_wanted: bool) {
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_passed_over(entry)) {
            let path = match &entry {
                Ok(entry) => entry.path().strip_prefix(".").unwrap_or(entry.path()),
                Err(error) => {
                    tracing::warn!("cannot look for pipelines: {error}");
                    continue;
                }
            };
            if is_test_file(path) {
                self.tests.push(path.to_owned());
            } else if is_yaml(path)
                && path.is_file()
                && path.file_stem().is_some_and(|stem| stem != "mergeline")
            {
                self.add(project, path, is_wanted, false);
            }
        }
    }

    fn add(&mut self, project: &'a Project, path: &Path, is_wanted: bool, is_named: bool) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(&at) = self.places.get(&real) {
            self.wanted[at] |= is_wanted;
            return;
        }
        match PipelineFile::read(project, path) {
            Ok(file) if is_named || file.is_pipeline() => {
                self.places.insert(real, self.files.len());
                self.files.push(file);
                self.wanted.push(is_wanted);
            }
            Err(error) if is_named || may_be_pipeline(path) => match is_wanted {
                true => self.problems.push(error),
                false => self.unreadable.push(error),
            },
            _ => tracing::debug!("{} is not a pipeline", path.display()),
        }
    }
}

/// Whether a file that cannot be parsed, and so may be some other tool's template, mentions a section of ours.
fn may_be_pipeline(path: &Path) -> bool {
    std::fs::read_to_string(path).map_or(true, |text| text.lines().any(is_section))
}

fn is_section(line: &str) -> bool {
    ["source", "target", "strategy", "{s", "{\"", "\u{feff}"].iter().any(|key| line.starts_with(key))
}

/// Whether `entry` is hidden, a tool's folder, or another project.
fn is_passed_over(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || (entry.file_type().is_dir()
            && (PASSED_OVER.contains(&&*name) || Project::file_in(entry.path()).is_some()))
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}
