//! `from`, as the runner spells it out: where a database is.

use std::path::{Path, PathBuf};

use mergeline_clients::file::{located, path_from_url};
use mergeline_core::{Error, Result};
use serde::Deserialize;

/// It has no `Debug`, since the URL too may hold a password.
#[derive(Clone, Deserialize)]
pub(crate) struct Address {
    pub url: String,
    pub password: Option<String>,
    folder: PathBuf,
}

impl Address {
    /// What the URL starts with, or nothing if it is no URL. Anything else may be part of a password.
    pub(crate) fn scheme(&self) -> &str {
        let scheme = self.url.split_once(':').map(|(scheme, _)| scheme);
        scheme.filter(|scheme| scheme.chars().all(char::is_alphanumeric)).unwrap_or_default()
    }

    /// Where a file is that the URL names.
    pub(crate) fn file(&self, path: &Path) -> PathBuf {
        located(path, &self.folder)
    }

    /// The path of a database that is a file.
    pub(crate) fn path(&self) -> Result<PathBuf> {
        Ok(self.file(&path_from_url(&self.url)?))
    }

    /// The same, if the file is there. An engine would say less, or create it.
    pub(crate) fn existing_path(&self) -> Result<PathBuf> {
        let path = self.path()?;
        path.canonicalize().map_err(|cause| {
            Error::fatal(format!("cannot open {}: {cause}", path.display()))
                .with_hint("a path in `from` starts from the folder of the file that it is written in")
                .caused_by(cause)
        })
    }
}
