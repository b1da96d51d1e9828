//! One pipeline on a throw-away target, with a folder for its files. Nothing in it touches a real table.

use std::{path::Path, sync::Arc};

use mergeline_core::{
    Error, Load, Report, Result, Runner,
    spec::{ChecksSpec, Format, Pipeline, SourceSpec},
};
use mergeline_sources::Files;
use serde_json::{Map, Value as Json};
use tempfile::TempDir;

use crate::{
    faults::NextFault,
    snapshot::Snapshot,
    test_file::{Batch, Rows},
};

pub(crate) struct Sandbox<'a> {
    pub runner: &'a mut Runner,
    pub next_fault: NextFault,
    pub pipeline: Pipeline,
    /// The pipelines of further throw-away targets.
    others: Vec<Pipeline>,
    folder: TempDir,
    files_written: usize,
}

/// A name that no table has.
pub(crate) fn new_table_name() -> String {
    format!("mergeline_test_{}", &uuid::Uuid::new_v4().simple().to_string()[..12])
}

impl<'a> Sandbox<'a> {
    pub(crate) fn new(runner: &'a mut Runner, next_fault: &NextFault, pipeline: &Pipeline) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(Error::from_cause)?;
        Ok(Self {
            runner,
            next_fault: next_fault.clone(),
            pipeline: pipeline.rehearsal(&new_table_name())?,
            others: Vec::new(),
            folder,
            files_written: 0,
        })
    }

    /// `pipeline` on one more throw-away target.
    pub(crate) fn add_target(&mut self, pipeline: &Pipeline) -> Result<Pipeline> {
        let rehearsal = pipeline.rehearsal(&new_table_name())?;
        self.others.push(rehearsal.clone());
        Ok(rehearsal)
    }

    /// A pipeline for each target that is to be dropped.
    pub(crate) fn into_targets(mut self) -> Vec<Pipeline> {
        self.others.push(self.pipeline);
        self.others
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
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
                forget_framing(&mut spec);
                (format!("rows{}.csv", self.files_written), csv.clone())
            }
            Rows::Maps(maps) => {
                spec = for_maps(spec, maps);
                (format!("rows{}.jsonl", self.files_written), maps.iter().map(json_line).collect())
            }
        };
        std::fs::write(self.folder().join(&name), text).map_err(Error::from_cause)?;
        spec.path = Some(name);
        Files::open(&spec, self.folder(), &[])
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

    pub(crate) async fn snapshot(&mut self) -> Result<Snapshot> {
        Snapshot::of(self.runner, &self.pipeline).await
    }

    /// Fails with a diff unless readers see `rows`.
    pub(crate) async fn expect(&mut self, rows: &Rows) -> Result<()> {
        let found = self.snapshot().await?;
        // Values are written as in the batches, but the file may be of another kind.
        let mut spec = self.pipeline.source.clone();
        forget_framing(&mut spec);
        (spec.format, spec.delimiter, spec.quote, spec.escape, spec.comment) = Default::default();
        let expected = found.read_like(&self.files(rows, spec)?).map_err(|error| error.at("expect"))?;
        found.must_match(&expected).map_err(Error::refused)
    }
}

/// Clears the options about what surrounds the rows of the pipeline's files. A test's own have only a header.
fn forget_framing(spec: &mut SourceSpec) {
    (spec.encoding, spec.skip_lines, spec.skip_footer, spec.header) = Default::default();
    (spec.sheet, spec.envelope, spec.hive_partitioning) = (None, None, Some(false));
}

/// The options in `own` that hold for rows which are written as `maps`. Those may be events, or plain rows.
fn for_maps(own: SourceSpec, maps: &[Map<String, Json>]) -> SourceSpec {
    let mut spec = SourceSpec::default();
    (spec.timezone, spec.formats) = (own.timezone, own.formats);
    (spec.first_year, spec.truncate_fractions) = (own.first_year, own.truncate_fractions);
    spec.envelope =
        own.envelope.filter(|_| maps.iter().any(|map| map.contains_key("source") && map.contains_key("op")));
    spec
}

fn json_line(row: &Map<String, Json>) -> String {
    object_text(row) + "\n"
}

fn object_text(object: &Map<String, Json>) -> String {
    let members: Vec<_> =
        object.iter().map(|(key, value)| format!("{}:{}", Json::from(&**key), json_text(value))).collect();
    format!("{{{}}}", members.join(","))
}

/// YAML hands over a number such as `12.50` as text, to keep its digits. Here it becomes a number again.
fn json_text(value: &Json) -> String {
    match value {
        Json::String(text) if text.contains('.') && text.parse::<serde_json::Number>().is_ok() => {
            text.clone()
        }
        Json::Array(items) => format!("[{}]", items.iter().map(json_text).collect::<Vec<_>>().join(",")),
        Json::Object(object) => object_text(object),
        other => other.to_string(),
    }
}
