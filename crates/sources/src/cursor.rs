//! A position in an open file that no other reader of that file can move.
//!
//! The copy of standard input has no name by which to open it again, so its readers share one handle. The copies
//! of a batch's objects share one too, each in its own part of the file, so that thousands need no more.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, PoisonError},
};

use mergeline_core::Error;

#[derive(Debug, Clone)]
pub(crate) struct Cursor {
    file: Arc<Mutex<File>>,
    /// Where its part of the file starts, if it has only a part. Positions count from there.
    part: Option<u64>,
    position: u64,
    length: u64,
}

impl Cursor {
    /// The start of `file`, which has `length` bytes.
    pub(crate) fn new(file: File, length: u64) -> Self {
        Self { file: Arc::new(Mutex::new(file)), part: None, position: 0, length }
    }

    /// Another position in the same file.
    pub(crate) fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    pub(crate) fn file_length(&self) -> u64 {
        self.length
    }

    /// Makes the file longer by `length` bytes, and gives the start of that part.
    #[cfg(feature = "_buckets")]
    pub(crate) fn new_part(&self, length: u64) -> io::Result<Self> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.metadata()?.len();
        file.set_len(start.saturating_add(length))?;
        Ok(Self { file: self.file.clone(), part: Some(start), position: 0, length })
    }

    /// Moves up to `wanted` bytes with `transfer`, and none beyond the end of a part.
    fn advance(
        &mut self,
        wanted: usize,
        transfer: impl FnOnce(&mut File, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let left = if self.part.is_some() { self.length.saturating_sub(self.position) } else { u64::MAX };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position.saturating_add(self.part.unwrap_or(0))))?;
        let count = transfer(&mut file, left.min(wanted as u64) as usize)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.advance(buffer.len(), |file, most| file.read(&mut buffer[..most]))
    }
}

impl Write for Cursor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.advance(bytes.len(), |file, most| file.write(&bytes[..most]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// The error for a copy of `name` that cannot be written.
pub(crate) fn cannot_copy(name: &str, error: io::Error) -> Error {
    Error::fatal(format!("cannot copy {name} to a temporary file: {error}"))
        .with_hint("the temporary folder, which `TMPDIR` sets, must exist and have room for all of it")
        .caused_by(error)
}
