//! Runs tests on one sink, and drops their tables afterwards.

use std::path::Path;

use mergeline_core::{
    CancellationToken, Error, ErrorKind, Result, Runner,
    spec::{ChosenSink, Pipeline, PipelineFile, Project},
};
use tempfile::TempDir;

use crate::{
    TestFile,
    faults::{Faulty, Fuse},
    is_test_file,
    laws::Law,
    pipeline_of,
    rig::Rig,
};

/// How one test ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// What went wrong, with a row diff where there is one.
    pub failure: Option<String>,
}

/// A sink to test on. The sink's plugin must be linked in.
pub struct Harness {
    sink: ChosenSink,
    cancel: CancellationToken,
    /// Holds a throw-away database.
    _folder: Option<TempDir>,
}

/// A connection that many tests share.
pub(crate) struct Session {
    runner: Runner,
    fuse: Fuse,
    sink: ChosenSink,
}

impl Session {
    /// Runs `test` with `pipeline` on a target of its own.
    pub(crate) async fn rehearse(
        &mut self,
        pipeline: &Pipeline,
        test: impl AsyncFnOnce(&mut Rig<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut rig = Rig::new(&mut self.runner, &self.fuse, pipeline)?;
        let result = test(&mut rig).await;
        let rehearsal = rig.pipeline;
        let dropped = match &result {
            // This session now refuses all work.
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                let fresh = CancellationToken::new();
                Runner::new(self.sink.open(&fresh).await?, &fresh).drop_target(&rehearsal).await
            }
            _ => self.runner.drop_target(&rehearsal).await,
        };
        result.and(dropped)
    }
}

impl Harness {
    /// Tests on `sink`.
    pub fn new(sink: ChosenSink) -> Self {
        Self { sink, cancel: CancellationToken::new(), _folder: None }
    }

    /// Tests on the sink at `url`, as `--sink` takes it.
    pub fn at(url: &str) -> Result<Self> {
        Project::default().sink(Some(url)).map(Self::new)
    }

    /// Tests on a SQLite file that is removed afterwards.
    pub fn on_sqlite() -> Result<Self> {
        let folder = tempfile::tempdir().map_err(Error::fatal)?;
        let harness = Self::at(&format!("sqlite:{}", folder.path().join("test.db").display()))?;
        Ok(Self { _folder: Some(folder), ..harness })
    }

    /// Lets `cancel` interrupt the tests.
    #[must_use]
    pub fn cancelled_by(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    pub(crate) async fn session(&self) -> Result<Session> {
        let fuse = Fuse::default();
        let sink = Faulty { sink: self.sink.open(&self.cancel).await?, fuse: fuse.clone() };
        Ok(Session { runner: Runner::new(Box::new(sink), &self.cancel), fuse, sink: self.sink.clone() })
    }

    /// Runs a pipeline's tests as they are written. It fails only if they could not be run.
    pub async fn run_tests(&self, pipeline: &Pipeline, file: &TestFile) -> Result<Vec<TestResult>> {
        let (mut session, mut results) = (self.session().await?, Vec::new());
        for test in &file.tests {
            let failure =
                match session.rehearse(pipeline, async |rig| rig.play(test, Law::AsWritten).await).await {
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    result => result.err().map(|error| error.to_string()),
                };
            results.push(TestResult { name: test.name.clone(), failure });
        }
        Ok(results)
    }

    /// Runs every test file in `folder` as written, and again under each law that all strategies obey:
    /// a failed commit changes nothing, a batch id applies once, and compaction changes no visible row.
    /// The error lists all failures.
    pub async fn check_strategy(&self, folder: &Path) -> Result<()> {
        let entries = std::fs::read_dir(folder).map_err(|error| Error::usage(error).at(folder.display()))?;
        let mut paths: Vec<_> =
            entries.flatten().map(|entry| entry.path()).filter(|path| is_test_file(path)).collect();
        paths.sort();
        if paths.is_empty() {
            return Err(Error::usage("found no NAME.test.yaml").at(folder.display()));
        }
        let (project, mut session, mut failures) =
            (Project::find(folder, [])?, self.session().await?, Vec::new());
        for path in paths {
            let pipeline = PipelineFile::read(&project, &pipeline_of(&path))?.pipeline()?;
            for test in &TestFile::read(&path)?.tests {
                for law in Law::ALL {
                    if let Err(error) =
                        session.rehearse(&pipeline, async |rig| rig.play(test, law).await).await
                    {
                        failures.push(error.at(format!("{}: {} ({law:?})", path.display(), test.name)));
                        break;
                    }
                }
            }
        }
        Error::any_of(failures)
    }

    /// The behaviour suite of a sink: every case with every built-in strategy, then
    /// [random histories](Self::check_histories). The error lists all failures.
    pub async fn check_sink(&self) -> Result<()> {
        Error::any_of(
            [self.check_cases().await, self.check_histories(0..24).await].into_iter().filter_map(Result::err),
        )
    }
}

/// A pipeline that stands in no file.
pub(crate) fn pipeline_from(spec: &serde_json::Value) -> Result<Pipeline> {
    PipelineFile::parse(&Project::default(), "case.yaml".as_ref(), &spec.to_string())?.pipeline()
}
