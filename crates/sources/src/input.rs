//! One file of a batch: its bytes, and the promise that they stay the same.

use std::{
    fmt::Display,
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use flate2::bufread::MultiGzDecoder;
use mergeline_core::{Error, Result, source::FileIdentity, spec::Format};
use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::Xxh3;

const READ_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub(crate) struct Input {
    /// What messages call it.
    pub(crate) name: String,
    /// Its path from the pipeline's folder.
    identity: String,
    path: PathBuf,
    stamp: Stamp,
    /// Keeps the copy of a stream until the batch is done.
    _spool: Option<TempPath>,
}

/// What differs once a file is written to or replaced.
#[derive(Debug, PartialEq, Eq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        }
    }
}

impl Input {
    pub(crate) fn file(path: PathBuf, name: String, identity: String) -> Result<Self> {
        let metadata = fs::metadata(&path).map_err(|error| cannot_read(&name, &error))?;
        if !metadata.is_file() {
            return Self::stream(File::open(&path).map_err(|error| cannot_read(&name, &error))?, name);
        }
        Ok(Self { name, identity, path, stamp: metadata.into(), _spool: None })
    }

    /// Copies what can be read only once, such as standard input or a pipe, to a temporary file.
    pub(crate) fn stream(mut stream: impl Read, name: String) -> Result<Self> {
        let mut copy = || {
            let mut spool = NamedTempFile::with_prefix("mergeline-")?;
            io::copy(&mut stream, spool.as_file_mut())?;
            io::Result::Ok((spool.as_file().metadata()?.into(), spool.into_temp_path()))
        };
        let (stamp, spool) = copy()
            .map_err(|error| Error::fatal(format!("cannot copy {name} to a temporary file: {error}")))?;
        Ok(Self { identity: name.clone(), name, path: spool.to_path_buf(), stamp, _spool: Some(spool) })
    }

    /// The format that the extension says, under that of any compression.
    pub(crate) fn format(&self) -> Format {
        let name = Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit('.').find(|part| !matches!(*part, "gz" | "gzip" | "zst" | "zstd")) {
            Some("tsv" | "tab") => Format::Tsv,
            Some("jsonl" | "ndjson" | "json") => Format::Jsonl,
            Some("parquet" | "parq" | "pq") => Format::Parquet,
            _ => Format::Csv,
        }
    }

    pub(crate) fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| self.unreadable(&error))
    }

    /// The first bytes, not the name, say whether and how the file is compressed.
    pub(crate) fn open_decompressed(&self) -> Result<Box<dyn BufRead>> {
        let capacity = self.stamp.length.clamp(64, READ_BYTES as u64) as usize;
        let mut raw = BufReader::with_capacity(capacity, self.open()?);
        let other_format =
            |what: &str, hint: &str| Err(self.refuse(format!("this is {what}")).with_hint(hint));
        match raw.fill_buf().map_err(|error| self.unreadable(&error))? {
            [0x1f, 0x8b, ..] => Ok(Box::new(BufReader::with_capacity(READ_BYTES, MultiGzDecoder::new(raw)))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let decoder = zstd::Decoder::with_buffer(raw).map_err(|error| self.unreadable(&error))?;
                Ok(Box::new(BufReader::with_capacity(READ_BYTES, decoder)))
            }
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                other_format("a Parquet file", "set `source.format: parquet`")
            }
            [b'P', b'K', 3, 4, ..] => {
                other_format("a ZIP archive or a spreadsheet", "unpack it, or save the sheet as CSV")
            }
            _ => Ok(Box::new(raw)),
        }
    }

    pub(crate) fn identify(&self) -> Result<FileIdentity> {
        self.unchanged_during(|| {
            let (mut file, mut hash) = (BufReader::with_capacity(READ_BYTES, self.open()?), Xxh3::new());
            while let bytes @ [_, ..] = file.fill_buf().map_err(|error| self.unreadable(&error))? {
                hash.update(bytes);
                let length = bytes.len();
                file.consume(length);
            }
            Ok(FileIdentity::new(&self.identity, format!("{:032x}", hash.digest128())))
        })
    }

    /// Runs `read`, and fails if the file is not as it was found. A change explains any error of `read`.
    pub(crate) fn unchanged_during<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let check = || {
            let what = match fs::metadata(&self.path).map(Stamp::from) {
                Ok(stamp) if stamp == self.stamp => return Ok(()),
                Ok(_) => "changed",
                Err(_) => "vanished",
            };
            let hint = "run again; write files under another name, and rename them once they are complete";
            Err(self.refuse(format!("the file {what} while the batch was being read")).with_hint(hint))
        };
        check()?;
        let result = read();
        check().and(result)
    }

    pub(crate) fn refuse(&self, message: impl Display) -> Error {
        Error::refused(message).at(&self.name)
    }

    pub(crate) fn refuse_line(&self, line: u64, message: impl Display) -> Error {
        Error::refused(message).at(format_args!("{}:{line}", self.name))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> Error {
        match error.raw_os_error() {
            Some(_) => cannot_read(&self.name, error),
            None => self.refuse(format!("the compressed data is cut short or damaged: {error}")),
        }
    }
}

fn cannot_read(name: &str, error: &io::Error) -> Error {
    Error::refused(format!("cannot read {name}: {error}"))
}
