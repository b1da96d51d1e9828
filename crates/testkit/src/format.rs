//! Test files: `orders.test.yaml` beside `orders.yaml`.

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
            let flaw = test.settle().err().map(String::from);
            let absent = test.paths().filter_map(|rows| {
                let mut spec = SourceSpec::default();
                spec.path = Some(rows.clone());
                Some(format!("cannot have its rows: {}", Files::open(&spec, folder, &[]).err()?.message()))
            });
            problems.extend(flaw.into_iter().chain(absent).map(|problem| {
                Error::usage(format!("the test {} {problem}", quoted(&test.name))).at(path.display())
            }));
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

    /// Moves the final expectations to the last batch, and refuses a test that could not fail.
    fn settle(&mut self) -> Result<(), &'static str> {
        let last = self.batches.last_mut().ok_or("has no batch")?;
        if (last.expect.is_some() && self.expect.is_some()) || (last.error.is_some() && self.error.is_some())
        {
            return Err("says twice what the last batch must give");
        }
        last.expect = last.expect.take().or(self.expect.take());
        last.error = last.error.take().or(self.error.take());
        if self.batches.iter().any(|batch| batch.rows.is_none() && !batch.compact) {
            return Err("has a batch with neither `rows` nor `compact`");
        }
        let expects = self.batches.iter().any(|batch| batch.expect.is_some() || batch.error.is_some());
        if expects { Ok(()) } else { Err("has neither `expect` nor `error`") }
    }
}
