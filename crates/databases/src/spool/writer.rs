//! Filling a spool, on a task of its own.

use std::{fmt::Display, io::Write, sync::Arc};

use mergeline_core::{CancellationToken, Error, Result};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::{
    block::{Cell, NULL, UNCHANGED},
    file::SpoolFile,
};

/// A block becomes one batch of the sink's, so it is large enough to hold many rows of a wide table.
const BLOCK_BYTES: usize = 2 << 20;

/// A spool for its readers. Once they are gone, its download stops.
pub(crate) struct Spool {
    pub(super) file: Arc<SpoolFile>,
    _stop: DropGuard,
}

/// A download that has started, and that will give a `T`.
pub(crate) struct Download<T> {
    spool: Spool,
    task: JoinHandle<Result<T>>,
}

impl<T: Send + 'static> Download<T> {
    /// Has `fill` write the rows. It must [finish](Writer::finish) its writer.
    pub(crate) fn start<F>(cancel: &CancellationToken, fill: impl FnOnce(Writer) -> F) -> Result<Self>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (file, stop) = (Arc::new(SpoolFile::new()?), cancel.child_token());
        let writer = Writer { file: file.clone(), block: Vec::new(), rows: 0, stop: stop.clone() };
        // A task of its own, so that even a panic ends the readers' wait.
        let filling = tokio::spawn(stop.clone().run_until_cancelled_owned(fill(writer)));
        let spool = Spool { file: file.clone(), _stop: stop.drop_guard() };
        let task = tokio::spawn(async move {
            let result = filling
                .await
                .map_err(Error::from_cause)
                .and_then(|done| done.ok_or_else(Error::interrupted)?);
            file.end(result.as_ref().map(drop).map_err(Error::clone));
            result
        });
        Ok(Self { spool, task })
    }

    /// Waits for the last row.
    pub(crate) async fn finished(&mut self) -> Result<T> {
        (&mut self.task).await.map_err(Error::from_cause)?
    }

    pub(crate) fn into_spool(self) -> Spool {
        self.spool
    }
}

/// Takes rows, each as its width, its cells and its end.
pub(crate) struct Writer {
    file: Arc<SpoolFile>,
    block: Vec<u8>,
    rows: usize,
    stop: CancellationToken,
}

impl Writer {
    /// How many rows it has taken.
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn start_row(&mut self, width: usize) {
        self.block.extend((width as u16).to_be_bytes());
    }

    pub(crate) fn cell(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Null => self.block.extend(NULL.to_be_bytes()),
            Cell::Unchanged => self.block.extend(UNCHANGED.to_be_bytes()),
            Cell::Value(bytes) => self.cell_with(|block| block.extend_from_slice(bytes)),
        }
    }

    /// A cell that holds the text of `value`.
    pub(crate) fn text(&mut self, value: impl Display) {
        // Writing to memory does not fail.
        self.cell_with(|block| drop(write!(block, "{value}")));
    }

    /// A cell that holds what `write` appends.
    pub(crate) fn cell_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.block.extend([0; 4]);
        let start = self.block.len();
        write(&mut self.block);
        let length = (self.block.len() - start) as u32;
        self.block[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }

    pub(crate) fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.block.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// A whole row that is in the spool's form already.
    pub(crate) fn raw_row(&mut self, row: &[u8]) -> Result<()> {
        self.block.extend_from_slice(row);
        self.end_row()
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.block.is_empty() { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        self.file.append(&self.block).map(|()| self.block.clear())
    }
}
