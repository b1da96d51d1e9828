//! `__files`: the files of a landing folder that were loaded. They are its checkpoint.

use std::sync::Arc;

use super::{
    author::Author,
    ownership::Ownership,
    runs::newest_first,
    snapshot::Ledger,
    tables::{
        column::{DIGEST, NUMBER, PATH},
        pick, record,
    },
};
use crate::{
    Result,
    plan::{JoinKind, Query, Write, col},
    run::read::count_in,
    sink::Sink,
};

/// One load of one file.
pub(in crate::run) struct LoadedFile {
    /// The number of the commit.
    pub number: u64,
    /// Its path from the folder that the pipeline was in.
    pub path: String,
    pub digest: String,
    /// Format 1 does not say.
    pub author: Option<Arc<Author>>,
}

/// The files that count as loaded for a pipeline, the newest first.
pub(in crate::run) async fn loaded_files(
    sink: &mut dyn Sink,
    ledger: &Ledger,
    ownership: &Ownership,
) -> Result<Vec<LoadedFile>> {
    let mut files: Vec<LoadedFile> = Vec::new();
    if !ledger.has(&ledger.tables.files) {
        return Ok(files);
    }
    let own = ledger.scan(&ledger.tables.files).filter(ownership.covers());
    let columns = [[NUMBER, PATH, DIGEST], Author::COLUMNS].concat();
    let mut rows = sink.read(&newest_first(pick(own, &columns), None)).await?;
    while let Some(page) = rows.next_page().await? {
        for row in page {
            let author = row.last_chunk().and_then(|cells| ownership.author.other(cells));
            // Long runs of files have one author, of whom one copy is enough.
            let shared = files
                .last()
                .and_then(|last| last.author.clone())
                .filter(|last| Some(&**last) == author.as_ref());
            let (number, path, digest) = (count_in(&row[0]), row[1].to_string(), row[2].to_string());
            files.push(LoadedFile { number, path, digest, author: shared.or(author.map(Arc::new)) });
        }
    }
    Ok(files)
}

/// Records `files`, whose columns are a path and a digest, as loaded by `author`.
pub(in crate::run) fn record_files(ledger: &Ledger, author: &Author, files: Query) -> Write {
    record(
        &ledger.tables.files,
        files,
        &[vec![(PATH, col(PATH)), (DIGEST, col(DIGEST))], author.cells()].concat(),
    )
}

/// For a guard: those of `files` that a rival run of the pipeline has loaded since the ledger was read.
/// It may know a file by another path, so the same bytes count too.
pub(in crate::run) fn loaded_meanwhile(ledger: &Ledger, ownership: &Ownership, files: &Query) -> Query {
    let theirs = ledger.added_since(&ledger.tables.files).filter(ownership.covers_new());
    let [by_path, by_bytes] =
        [PATH, DIGEST].map(|name| theirs.clone().join(JoinKind::Semi, files.clone(), &[name.into()], None));
    by_path.union(by_bytes)
}
