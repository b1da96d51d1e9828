//! Test files: `orders.test.yaml` beside `orders.yaml`. A test that could never fail is refused.

use std::path::{Path, PathBuf};

use mergeline_core::{
    Error, Result, quoted,
    spec::{SourceSpec, read_yaml, schema_of},
};
use mergeline_sources::Files;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// Whether `path` is named as a test file.
pub fn is_test_file(path: &Path) -> bool {
    EXTENSIONS.iter().any(|extension| path.to_string_lossy().ends_with(&format!(".test.{extension}")))
}

/// The test file beside the pipeline at `path`, if there is one.
pub fn tests_of(path: &Path) -> Option<PathBuf> {
    EXTENSIONS
        .iter()
        .map(|extension| path.with_extension(format!("test.{extension}")))
        .find(|test| test.exists())
}

/// The pipeline that the test file at `path` is named after. It may not exist.
pub fn pipeline_of(path: &Path) -> PathBuf {
    let [usual, other] = EXTENSIONS.map(|extension| path.with_extension("").with_extension(extension));
    if !usual.exists() && other.exists() { other } else { usual }
}

/// The tests of one pipeline.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TestFile {
    /// Each starts from an empty target. Rows are a list of maps, CSV text, or the path of a file.
    pub(crate) tests: Vec<Test>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Test {
    /// What the test shows.
    pub name: String,
    /// The rows before. They are loaded as a first batch, without the pipeline's checks.
    #[serde(default)]
    pub given: Option<Rows>,
    /// The batches, in order.
    pub batches: Vec<Batch>,
    /// The rows that readers must see at the end, in any order. Only the columns named are compared.
    #[serde(default)]
    pub expect: Option<Rows>,
    /// Text that the last batch's error must contain. The rows must then be as before it.
    #[serde(default)]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Batch {
    /// The batch's rows. Leave them out for a step that only compacts.
    pub rows: Option<Rows>,
    /// As `--partition`.
    pub partitions: Vec<String>,
    /// As `--batch-id`.
    pub batch_id: Option<String>,
    /// Whether to compact afterwards.
    pub compact: bool,
    /// The rows that readers must see after this batch.
    pub expect: Option<Rows>,
    /// Text that this batch's error must contain.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of rows, CSV text with a header line, or the path of a file")]
pub(crate) enum Rows {
    Maps(Vec<Map<String, Json>>),
    /// CSV if it has a line break, or else a path.
    Text(String),
}

impl Rows {
    pub(crate) fn path(&self) -> Option<&String> {
        if let Self::Text(text) = self { (!text.contains('\n')).then_some(text) } else { None }
    }
}

impl TestFile {
    /// Reads the test file at `path`. The files of rows that it names must exist.
    pub fn read(path: &Path) -> Result<Self> {
        let mut file: Self = read_yaml(path)?;
        let (folder, mut problems) = (path.parent().unwrap_or(Path::new("")), Vec::new());
        for test in &mut file.tests {
            let flaw = test.settle().err();
            let absent = test.paths().filter_map(|rows| test.check_file(rows, folder).err());
            problems.extend(flaw.into_iter().chain(absent).map(|problem| problem.at(path.display())));
        }
        Error::any_of(problems).map(|()| file)
    }

    /// The JSON Schema of a test file.
    pub fn schema() -> Json {
        schema_of::<Self>("Mergeline tests")
    }
}

impl Test {
    fn paths(&self) -> impl Iterator<Item = &String> {
        let in_batches = self.batches.iter().flat_map(|batch| [&batch.rows, &batch.expect]);
        [&self.given].into_iter().chain(in_batches).flatten().filter_map(Rows::path)
    }

    /// Fails unless the `path` of some rows matches a file from `folder`.
    fn check_file(&self, path: &str, folder: &Path) -> Result<()> {
        if path.contains("://") {
            return Err(self.mistake("takes its rows from a URL", "save them as a file beside the test"));
        }
        let mut spec = SourceSpec::default();
        spec.path = Some(path.to_owned());
        let Err(error) = Files::open(&spec, folder, &[]) else { return Ok(()) };
        let hint = error.hint().unwrap_or(
            "text with no line break is a path from the test file's folder; for CSV, write it as a `|` block",
        );
        Err(self.mistake(&format!("cannot have its rows: {}", error.message()), hint).caused_by(error))
    }

    /// Moves the final expectations to the last batch, and refuses a test that could not fail.
    fn settle(&mut self) -> Result<()> {
        let Some(last) = self.batches.last_mut() else {
            return Err(self.mistake("has no batch", "list one under `batches`, with its `rows`"));
        };
        if (last.expect.is_some() && self.expect.is_some()) || (last.error.is_some() && self.error.is_some())
        {
            let hint = "keep `expect` and `error` on the test or on its last batch, not on both";
            return Err(self.mistake("says twice what the last batch must give", hint));
        }
        last.expect = last.expect.take().or(self.expect.take());
        last.error = last.error.take().or(self.error.take());
        if self.batches.iter().any(|batch| batch.rows.is_none() && !batch.compact) {
            let hint = "give it `rows`, which may be `[]`, or `compact: true`";
            return Err(self.mistake("has a batch with neither `rows` nor `compact`", hint));
        }
        if self.batches.iter().all(|batch| batch.expect.is_none() && batch.error.is_none()) {
            let hint = "give the rows that readers must see as `expect`, or a part of the message as `error`";
            return Err(self.mistake("has neither `expect` nor `error`", hint));
        }
        Ok(())
    }

    fn mistake(&self, what: &str, hint: &str) -> Error {
        Error::usage(format!("the test {} {what}", quoted(&self.name))).with_hint(hint)
    }
}
