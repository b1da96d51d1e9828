//! Loading the library, and opening each file once in a process.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use adbc_core::{
    Database as _, Driver,
    options::{AdbcVersion, OptionDatabase},
};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use mergeline_core::{CancellationToken, Error, Result};

use crate::embedded::POLL;

const LIBRARY_VARIABLE: &str = "MERGELINE_DUCKDB_LIB";

/// A file's lock belongs to the whole process, so two engines on one file would corrupt it unhindered.
struct Engines {
    driver: Option<ManagedDriver>,
    /// Each open file, with the number of its leases. `None` is a database in memory.
    open: BTreeMap<Option<PathBuf>, (ManagedDatabase, usize)>,
}

static ENGINES: Mutex<Engines> = Mutex::new(Engines { driver: None, open: BTreeMap::new() });

fn engines() -> MutexGuard<'static, Engines> {
    ENGINES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a file open. The last one closes it, which lets the next process in.
pub(super) struct Lease(Option<PathBuf>);

impl Drop for Lease {
    fn drop(&mut self) {
        let mut engines = engines();
        engines.open.entry(self.0.clone()).and_modify(|(_, leases)| *leases -= 1);
        engines.open.retain(|_, (_, leases)| *leases > 0);
    }
}

/// Connects to the file at `path`, waiting while another process has it.
pub(super) fn connect(
    path: Option<PathBuf>,
    cancel: &CancellationToken,
) -> Result<(ManagedConnection, Lease)> {
    let path = path.map(|path| real_path(&path).unwrap_or(path));
    for round in 1_u64.. {
        if let Some(connection) = engines().try_connect(&path)? {
            return Ok((connection, Lease(path)));
        }
        if cancel.is_cancelled() {
            break;
        }
        if round == 200 {
            tracing::info!(
                "waiting for another process to close {}",
                path.clone().unwrap_or_default().display()
            );
        }
        std::thread::sleep(POLL * 2);
    }
    Err(Error::interrupted())
}

fn real_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

impl Engines {
    fn try_connect(&mut self, path: &Option<PathBuf>) -> Result<Option<ManagedConnection>> {
        let database = match self.open.get(path) {
            Some((database, _)) => database.clone(),
            None => match self.try_open(path.as_deref())? {
                Some(database) => database,
                None => return Ok(None),
            },
        };
        let connection = database.new_connection().map_err(|error| Error::fatal(error.message))?;
        self.open.entry(path.clone()).or_insert((database, 0)).1 += 1;
        Ok(Some(connection))
    }

    fn try_open(&mut self, path: Option<&Path>) -> Result<Option<ManagedDatabase>> {
        let driver = match &mut self.driver {
            Some(driver) => driver,
            none => none.insert(load_library()?),
        };
        let name = path.map_or(":memory:".into(), |path| path.to_string_lossy());
        // The prefix stops DuckDB from taking a file of another kind for a job of some extension's.
        let location = if path.is_some() { format!("duckdb:{name}") } else { name.to_string() };
        let options = [("path", location.as_str()), ("autoinstall_known_extensions", "false")];
        match driver.new_database_with_opts(
            options.map(|(key, value)| (OptionDatabase::Other(key.into()), value.into())),
        ) {
            Ok(database) => Ok(Some(database)),
            Err(error)
                if error.message.contains("Could not set lock")
                    || error.message.contains("used by another process") =>
            {
                Ok(None)
            }
            Err(error) => Err(Error::fatal(format!("cannot open {name}: {}", error.message))
                .with_hint("it must be a writable DuckDB file; if it is damaged, restore it from a backup")),
        }
    }
}

fn load_library() -> Result<ManagedDriver> {
    let usual = format!("{}duckdb{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    let library =
        env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()).unwrap_or(usual.clone().into());
    ManagedDriver::load_dynamic_from_filename(&library, Some(b"duckdb_adbc_init"), AdbcVersion::V110).map_err(|error| {
        Error::fatal(format!("cannot load DuckDB from {}: {}", library.display(), error.message)).with_hint(format!(
            "install {usual} (the C API download at duckdb.org/install, or `libduckdb` from conda-forge), \
             and set {LIBRARY_VARIABLE} to its path unless it is on the system's library path"
        ))
    })
}
