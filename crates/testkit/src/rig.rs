//! One pipeline on a throw-away target, and the steps that tests take with it.

use std::{path::PathBuf, sync::Arc};

use mergeline_core::{
    Error, Load, Report, Result, Runner,
    spec::{ChecksSpec, Format, Pipeline, SourceSpec},
};
use mergeline_sources::Files;
use serde_json::{Map, Value as Json};
use tempfile::TempDir;

use crate::{
    compare::Snapshot,
    faults::Fuse,
    format::{Batch, Rows},
};

pub(crate) struct Rig<'a> {
    pub runner: &'a mut Runner,
    pub fuse: Fuse,
    pub pipeline: Pipeline,
    folder: TempDir,
    files_written: usize,
}

impl<'a> Rig<'a> {
    pub(crate) fn new(runner: &'a mut Runner, fuse: &Fuse, pipeline: &Pipeline) -> Result<Self> {
        let table = format!("mergeline_test_{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        let folder = tempfile::tempdir().map_err(Error::fatal)?;
        Ok(Self {
            runner,
            fuse: fuse.clone(),
            pipeline: pipeline.rehearsal(&table)?,
            folder,
            files_written: 0,
        })
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).map_err(Error::fatal).map(|()| path)
    }

    /// The file `name` in this rig's folder, to be read as `spec` says.
    pub(crate) fn own_file(&self, name: &str, mut spec: SourceSpec) -> Result<Files> {
        spec.path = Some(name.to_owned());
        Files::open(&spec, self.folder.path(), &[])
    }

    /// `rows` as a source. Text and files are read with the options in `spec`, as far as they apply.
    fn files(&mut self, rows: &Rows, mut spec: SourceSpec) -> Result<Files> {
        self.files_written += 1;
        spec.only_new_files = false;
        let (name, text) = match rows {
            _ if let Some(path) = rows.path() => {
                spec.path = Some(path.clone());
                return Files::open(&spec, &self.pipeline.folder, &[]);
            }
            Rows::Text(csv) => {
                spec.format.take_if(|format| *format != Format::Tsv);
                (spec.encoding, spec.skip_lines) = (None, 0);
                (format!("rows{}.csv", self.files_written), csv.clone())
            }
            Rows::Maps(maps) => {
                let timezone = spec.timezone;
                spec = SourceSpec::default();
                spec.timezone = timezone;
                (format!("rows{}.jsonl", self.files_written), maps.iter().map(json_line).collect())
            }
        };
        self.write(&name, text)?;
        self.own_file(&name, spec)
    }

    /// The request that `batch` makes, unless it only compacts.
    pub(crate) fn load_of(&mut self, batch: &Batch) -> Result<Option<Load>> {
        let Some(rows) = &batch.rows else { return Ok(None) };
        let mut load = Load::default();
        load.files = Some(Arc::new(self.files(rows, self.pipeline.source.clone())?));
        load.partitions = batch.partitions.clone();
        load.batch_id = batch.batch_id.clone();
        Ok(Some(load))
    }

    pub(crate) async fn run(&mut self, load: &Load) -> Result<Report> {
        self.runner.run(&self.pipeline, load).await
    }

    /// Loads the rows that a test starts from.
    pub(crate) async fn seed(&mut self, rows: &Rows) -> Result<()> {
        let mut unchecked = self.pipeline.clone();
        unchecked.checks = ChecksSpec::default();
        let load = self.load_of(&Batch { rows: Some(rows.clone()), ..Batch::default() })?.unwrap_or_default();
        self.runner.run(&unchecked, &load).await.map(drop)
    }

    pub(crate) async fn compact(&mut self, partitions: &[String]) -> Result<Report> {
        self.runner.compact(&self.pipeline, partitions).await
    }

    /// What readers see. A target that does not exist has no columns and no rows.
    pub(crate) async fn snapshot(&mut self) -> Result<Snapshot> {
        let name = [self.pipeline.target().table.clone()];
        if self.runner.sink().inspect(&name).await?.is_empty() {
            return Ok(Snapshot::default());
        }
        let rows = self.runner.show(&self.pipeline, None).await?;
        Ok(Snapshot { columns: rows.columns().to_vec(), rows: rows.collect().await? })
    }

    /// Fails with a diff unless readers see `rows`.
    pub(crate) async fn expect(&mut self, rows: &Rows) -> Result<()> {
        let found = self.snapshot().await?;
        // Values are written as in the batches, but the file may be of another kind.
        let mut spec = self.pipeline.source.clone();
        (spec.format, spec.delimiter, spec.encoding, spec.skip_lines) = (None, None, None, 0);
        let expected = found.read_like(&self.files(rows, spec)?).map_err(|error| error.at("expect"))?;
        found.must_match(&expected).map_err(Error::refused)
    }
}

/// YAML hands over a number such as `12.50` as text, to keep its digits. Here it becomes a number again.
fn json_line(row: &Map<String, Json>) -> String {
    fn write(value: &Json) -> String {
        let list = |items: Vec<String>| items.join(",");
        match value {
            Json::String(text) if text.contains('.') && text.parse::<serde_json::Number>().is_ok() => {
                text.clone()
            }
            Json::Array(items) => format!("[{}]", list(items.iter().map(write).collect())),
            Json::Object(map) => {
                format!(
                    "{{{}}}",
                    list(
                        map.iter()
                            .map(|(key, value)| format!("{}:{}", Json::from(&**key), write(value)))
                            .collect()
                    )
                )
            }
            other => other.to_string(),
        }
    }
    write(&Json::Object(row.clone())) + "\n"
}
