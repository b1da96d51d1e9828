//! The temporary file, between one writer and any number of readers.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use mergeline_core::{Error, Result};

pub(super) struct SpoolFile {
    state: Mutex<State>,
    has_changed: Condvar,
}

struct State {
    file: File,
    /// Where each block starts, and its length.
    blocks: Vec<(u64, usize)>,
    /// How the download ended, once it has.
    end: Option<Result<()>>,
}

impl SpoolFile {
    pub(super) fn new() -> Result<Self> {
        let state = State { file: tempfile::tempfile().map_err(no_room)?, blocks: Vec::new(), end: None };
        Ok(Self { state: Mutex::new(state), has_changed: Condvar::new() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn append(&self, block: &[u8]) -> Result<()> {
        let mut state = self.state();
        let start = state.file.seek(SeekFrom::End(0)).map_err(no_room)?;
        state.file.write_all(block).map_err(no_room)?;
        state.blocks.push((start, block.len()));
        self.has_changed.notify_all();
        Ok(())
    }

    pub(super) fn end(&self, result: Result<()>) {
        self.state().end = Some(result);
        self.has_changed.notify_all();
    }

    /// The block at this place, as soon as it is there, or `None` if the download was complete before it.
    pub(super) fn block(&self, at: usize) -> Result<Option<Vec<u8>>> {
        let state = self
            .has_changed
            .wait_while(self.state(), |state| state.end.is_none() && state.blocks.len() <= at);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.end.clone().transpose()?;
        let Some(&(start, length)) = state.blocks.get(at) else { return Ok(None) };
        let mut block = vec![0; length];
        state
            .file
            .seek(SeekFrom::Start(start))
            .and_then(|_| state.file.read_exact(&mut block))
            .map_err(no_room)?;
        Ok(Some(block))
    }
}

fn no_room(cause: io::Error) -> Error {
    Error::fatal(format!("cannot keep the source's rows in a temporary file: {cause}"))
        .with_hint("the temporary folder, which `TMPDIR` sets, must exist and have room for the batch")
        .caused_by(cause)
}
