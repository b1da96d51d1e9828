//! The pipeline that wrote a record: its name, and enough about its file to tell later whether it is gone.

use std::path::{Path, PathBuf};

use super::tables::column::{PIPELINE, PIPELINE_FILE, SOURCE_OPTIONS};
use crate::{
    data::Value,
    plan::{Expr, lit},
    spec::{Pipeline, Signature},
};

/// A pipeline, as records name it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::run) struct Author {
    pub name: String,
    /// Its file, from the project's folder so that every checkout agrees. Without a project, the full path.
    pub file: String,
    /// See [`Signature::source_options`].
    pub source_options: String,
    /// The folder from which `file` starts on this machine.
    root: PathBuf,
}

impl Author {
    pub(super) const COLUMNS: [&str; 3] = [PIPELINE, PIPELINE_FILE, SOURCE_OPTIONS];

    pub(in crate::run) fn of(pipeline: &Pipeline) -> Self {
        let (folder, project) =
            (real_folder(&pipeline.folder), pipeline.project_folder.as_deref().map(real_folder));
        let path = folder.join(&pipeline.file_name);
        let file = project.as_ref().and_then(|project| path.strip_prefix(project).ok()).unwrap_or(&path);
        Self {
            name: pipeline.name.clone(),
            file: file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            source_options: pipeline.signature.source_options.clone(),
            root: project.unwrap_or(folder),
        }
    }

    /// The author whose [columns](Self::COLUMNS) hold `cells`, as seen from this one's machine.
    /// Format 1 recorded none.
    pub(super) fn other(&self, cells: &[Value; 3]) -> Option<Self> {
        let [name, file, source_options] = cells.each_ref().map(|cell| cell.as_str().map(String::from));
        Some(Self { name: name?, file: file?, source_options: source_options?, root: self.root.clone() })
    }

    /// The values of its [columns](Self::COLUMNS).
    pub(in crate::run) fn cells(&self) -> Vec<(&'static str, Expr)> {
        let values = [&self.name, &self.file, &self.source_options].map(|text| lit(text.as_str()));
        Self::COLUMNS.into_iter().zip(values).collect()
    }

    /// Its file on this machine.
    pub(super) fn path(&self) -> PathBuf {
        self.root.join(&self.file)
    }

    /// The folder from which its paths started.
    pub(in crate::run) fn folder(&self) -> PathBuf {
        self.root.join(Path::new(&self.file).parent().unwrap_or(Path::new("")))
    }

    /// Whether the two read the same source from the same folder, whatever they are called.
    pub(super) fn reads_like(&self, other: &Self) -> bool {
        self.source_options == other.source_options && self.folder() == other.folder()
    }

    /// What its file says now, unless it is *gone*: the file no longer holds a pipeline of its name.
    pub(in crate::run) fn signature_now(&self) -> Option<Signature> {
        Signature::read(&self.path()).filter(|now| now.answers_to(&self.name))
    }
}

/// `folder` as a full path with no links, so that two spellings of it are equal.
fn real_folder(folder: &Path) -> PathBuf {
    Path::new(".").join(folder).canonicalize().unwrap_or_else(|_| folder.to_owned())
}
