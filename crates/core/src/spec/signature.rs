//! What a pipeline's file says before defaults and variables. It is the same on every run, so the ledger
//! can tell by it whether a pipeline of earlier runs is still there, or lives on under another name.

use std::path::Path;

use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_64;

use super::{forms::scalar_text, yaml::Document};

/// The parts of a pipeline's file that say which pipeline it is.
#[derive(Debug, Clone)]
pub(crate) struct Signature {
    /// Its name. If that has variables, the file stands for several pipelines.
    name: String,
    /// A hash of its `source:`. It is stored, and too short to give away a password among the options.
    pub source_options: String,
}

impl Signature {
    pub(super) fn new(path: &Path, json: &Json) -> Self {
        let name = scalar_text(&json["name"]).unwrap_or_else(|| default_name(path));
        let hash = xxh3_64(json["source"].to_string().as_bytes()) as u32;
        Self { name, source_options: format!("{hash:08x}") }
    }

    /// The signature of the pipeline at `path`, if there is one that can be read.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        Some(Self::new(path, &Document::read(path).ok()?.json))
    }

    /// Whether the file gives a pipeline the name `name`, for some values of its variables.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let mut pieces = self.name.split("${");
        let Some(mut rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
        let mut fixed: Vec<&str> =
            pieces.map(|piece| piece.split_once('}').map_or("", |(_, text)| text)).collect();
        let Some(last) = fixed.pop() else { return rest.is_empty() };
        for text in fixed {
            let Some((_, after)) = rest.split_once(text) else { return false };
            rest = after;
        }
        rest.ends_with(last)
    }
}

/// The name of a pipeline that gives itself none.
pub(super) fn default_name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
