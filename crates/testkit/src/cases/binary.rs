//! Carries out a case's commands with a `mergeline` binary, as a user would.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf, absolute},
    process::{self, Child, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use mergeline_core::{Error, Result};
use serde_json::{Map, Value as Json};
use tempfile::TempDir;

use super::play::{Command, Executor, PIPELINE_FILE, Said, Shown};
use crate::sandbox::new_table_name;

/// How long one command may take.
const PATIENCE: Duration = Duration::from_secs(300);

/// Counts the rows of the table that it is given, from the case's folder.
type CountRows = fn(&Path, &str) -> Result<usize>;

/// A `mergeline` binary, and the sink on which it plays [cases](crate::Cases).
#[derive(Clone)]
pub struct Binary {
    path: PathBuf,
    sink: String,
    other_client: Option<CountRows>,
}

impl Binary {
    /// The binary at `path`, with `sink` as its `--sink`. Each case runs in a new folder, which takes a
    /// database with a relative path away with it. Tables in any other database stay.
    pub fn new(path: impl Into<PathBuf>, sink: impl Into<String>) -> Self {
        Self { path: path.into(), sink: sink.into(), other_client: None }
    }

    /// Has another client of the database count the rows too, whenever they are compared, which shows that
    /// they can be read without Mergeline. `count_rows` gets the case's folder and the table's name.
    #[must_use]
    pub fn with_other_client(self, count_rows: fn(&Path, &str) -> Result<usize>) -> Self {
        Self { other_client: Some(count_rows), ..self }
    }
}

/// A binary at work in a folder of its own.
pub(super) struct InFolder<'a> {
    binary: &'a Binary,
    folder: TempDir,
    table: String,
}

impl<'a> InFolder<'a> {
    pub(super) fn new(binary: &'a Binary) -> Result<Self> {
        Ok(Self { binary, folder: tempfile::tempdir().map_err(Error::from_cause)?, table: new_table_name() })
    }

    /// The command's output and its messages. The two results are those of [`Executor::execute`].
    async fn output_of(&self, command: &Command<'_>) -> Result<Result<(Json, String)>> {
        let Binary { path, sink, .. } = self.binary;
        // Files, unlike pipes, never fill up while nothing reads them.
        let [stdout, stderr] = [".stdout", ".stderr"].map(|name| self.folder.path().join(name));
        let child = process::Command::new(absolute(path).map_err(Error::from_cause)?)
            .args([command.verb, PIPELINE_FILE, "--sink", sink, "--output", "json"])
            .args(command.args)
            .envs(command.env)
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).map_err(Error::from_cause)?)
            .stderr(File::create(&stderr).map_err(Error::from_cause)?)
            .spawn()
            .map_err(|error| Error::from_cause(error).at(path.display()))?;
        let status = wait_for(child).await.map_err(|error| Error::from_cause(error).at(command.verb))?;
        let message = fs::read_to_string(stderr).map_err(Error::from_cause)?;
        match status.code() {
            Some(0) => {
                let output = serde_json::from_slice(&fs::read(stdout).map_err(Error::from_cause)?);
                Ok(Ok((output.map_err(Error::from_cause)?, message)))
            }
            Some(1 | 2) => Ok(Err(Error::refused(message.trim_end()))),
            _ => Err(Error::fatal(format!("`{}` ended with {status}: {message}", command.verb))),
        }
    }
}

/// A command that hangs is killed, so that it fails its own case and no other.
async fn wait_for(mut child: Child) -> io::Result<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    child.kill()?;
    child.wait()?;
    Err(io::ErrorKind::TimedOut.into())
}

impl Executor for InFolder<'_> {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn table(&self) -> &str {
        &self.table
    }

    async fn execute(&mut self, command: &Command<'_>) -> Result<Result<Said>> {
        Ok(self
            .output_of(command)
            .await?
            .map(|(reports, warnings)| Said { warnings, report: reports[0].clone() }))
    }

    async fn show(&mut self) -> Result<Shown> {
        let (rows, _) = self.output_of(&Command { verb: "show", args: &[], env: &BTreeMap::new() }).await??;
        let rows: Vec<Map<String, Json>> = serde_json::from_value(rows).map_err(Error::from_cause)?;
        if let Some(count_rows) = self.binary.other_client {
            let count = count_rows(self.folder(), &self.table)?;
            if count != rows.len() {
                return Err(Error::refused(format!("another client sees {count} rows, not {}", rows.len())));
            }
        }
        Ok(Shown { columns: rows.first().map(|row| row.keys().cloned().collect()), rows })
    }
}
