//! Making a new database file, whole or not at all.
//!
//! DuckDB creates a file and then writes its header, and never opens one whose header is incomplete. So
//! that a kill or a full disk cannot leave such a file, it is made under another name and then renamed.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use mergeline_core::{CancellationToken, Error, Result};

use super::errors::CHECK_THE_FOLDER;
use crate::file::wait_for_file;

/// Makes an empty database at `path`, unless a rival does so first. `initialise` has DuckDB create a file.
pub(super) fn create(
    path: &Path,
    cancel: &CancellationToken,
    initialise: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let cannot_create = |cause: io::Error| {
        Error::from_cause(cause).at(format!("cannot create {}", path.display())).with_hint(CHECK_THE_FOLDER)
    };
    let lock_path = path.with_added_extension("mergeline-lock");
    // Another user's lock file may be read-only, and can be locked all the same.
    let lock = File::create(&lock_path)
        .or_else(|error| File::open(&lock_path).or(Err(error)))
        .map_err(cannot_create)?;
    wait_for_file(path, cancel, || try_lock(&lock).map_err(cannot_create))?;

    if !path.try_exists().map_err(cannot_create)? {
        let draft = path.with_added_extension("mergeline-draft");
        remove_if_there(&draft).map_err(cannot_create)?;
        initialise(&draft)?;
        put_in_place(&draft, path).map_err(cannot_create)?;
    }
    // Only once the database exists is it harmless for two rivals to lock different files of this name.
    remove_if_there(&lock_path).map_err(cannot_create)
}

fn put_in_place(draft: &Path, path: &Path) -> io::Result<()> {
    // Other programs do not heed our lock, and one may have made the file meanwhile.
    if path.try_exists()? {
        return fs::remove_file(draft);
    }
    // The log of a database that was deleted would keep the new one from opening.
    remove_if_there(&path.with_added_extension("wal"))?;
    fs::rename(draft, path)
}

fn try_lock(file: &File) -> io::Result<Option<()>> {
    match file.try_lock() {
        Ok(()) => Ok(Some(())),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_that_another_program_makes_meanwhile_is_kept_with_its_log() {
        let folder = tempfile::tempdir().unwrap();
        let (path, log) = (folder.path().join("shop.duckdb"), folder.path().join("shop.duckdb.wal"));
        let initialise = |draft: &Path| {
            for (file, content) in [(draft, "ours"), (&path, "theirs"), (&log, "their log")] {
                fs::write(file, content).unwrap();
            }
            Ok(())
        };
        create(&path, &CancellationToken::new(), initialise).unwrap();
        assert_eq!([&path, &log].map(|file| fs::read_to_string(file).unwrap()), ["theirs", "their log"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
