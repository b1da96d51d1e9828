//! The behaviour suite of a source: whatever happens to a run, no row is skipped and none is repeated.
//!
//! It goes in rounds. Each adds rows to the source, looks at the batch directly, and then has the runner
//! plan it, fail to commit it and commit it.

mod reader;

use std::{collections::BTreeSet, fs, path::Path};

use mergeline_core::{
    CancellationToken, Error, Load, Report, Result,
    source::{Extract, SourceConfig, SourceContext},
    spec::{Pipeline, PipelineFile, Project},
};

use self::reader::{Content, require};
use crate::{faults::Fault, laws::must_fail, sandbox::Sandbox, session::Session};

const FIRST_NAME: &str = "first_name.yaml";
const SECOND_NAME: &str = "second_name.yaml";

#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// There is no table and no checkpoint yet.
    First,
    /// The reply to the commit is lost.
    LostReply,
    /// The run ends between its commit and telling the source of it.
    Crash,
    /// The pipeline's file has another name than in earlier runs.
    Renamed,
}

pub(crate) async fn check(
    session: &mut Session,
    pipeline: &str,
    mut add_rows: impl AsyncFnMut(&Path) -> Result<u64>,
    cancel: &CancellationToken,
) -> Result<()> {
    let folder = tempfile::tempdir().map_err(Error::from_cause)?;
    let path = folder.path().join(FIRST_NAME);
    fs::write(&path, pipeline).map_err(Error::from_cause)?;
    let pipeline = read_pipeline(&path)?;
    session
        .in_sandbox(&pipeline, async |sandbox| {
            let mut test = SourceTest::new(sandbox, cancel)?;
            for round in [Round::First, Round::LostReply, Round::Crash, Round::Renamed] {
                if round == Round::Renamed {
                    test.rename().await?;
                }
                let added = add_rows(folder.path()).await?;
                require(added > 0, "`add_rows` must add at least one row")?;
                test.play(round, added).await?;
            }
            Ok(())
        })
        .await
}

fn read_pipeline(path: &Path) -> Result<Pipeline> {
    PipelineFile::read(&Project::default(), path)?.pipeline()
}

fn config_of(pipeline: &Pipeline) -> Result<&dyn SourceConfig> {
    pipeline.source_config().ok_or_else(|| Error::usage("the pipeline's source is not linked in"))
}

/// A source under test, and what it has given so far.
struct SourceTest<'t, 's> {
    sandbox: &'t mut Sandbox<'s>,
    /// It has the checkpoint of the last batch that was committed.
    context: SourceContext,
    keeps_checkpoint: bool,
    /// Whether a run reads only what no earlier run has.
    is_incremental: bool,
    /// How many rows the next run must read.
    due: u64,
    /// The rows of earlier batches, if the source keeps a checkpoint.
    seen: BTreeSet<String>,
}

impl<'t, 's> SourceTest<'t, 's> {
    fn new(sandbox: &'t mut Sandbox<'s>, cancel: &CancellationToken) -> Result<Self> {
        let keeps_checkpoint = config_of(&sandbox.pipeline)?.keeps_checkpoint();
        let is_incremental = keeps_checkpoint || sandbox.pipeline.source.only_new_files;
        let context = sandbox.pipeline.source_context(cancel);
        Ok(Self { sandbox, context, keeps_checkpoint, is_incremental, due: 0, seen: BTreeSet::new() })
    }

    async fn play(&mut self, round: Round, added: u64) -> Result<()> {
        self.due += added;
        let extract = self.check_batch().await?;
        let load = Load::default();

        self.plan_must_find_what_is_due("after rows were added").await?;
        self.plan_must_find_what_is_due("after a plan").await?;
        self.sandbox.fail_commit(&load).await?;
        self.plan_must_find_what_is_due("after a failed commit").await?;

        let commits = self.count_commits().await?;
        match round {
            Round::First | Round::Renamed => {
                let report = self.sandbox.run(&load).await?;
                self.must_have_read_what_is_due(&report, "in a run")?;
            }
            Round::LostReply => {
                let report = self.sandbox.run_with(Fault::ReplyIsLost, &load).await?;
                self.must_have_read_what_is_due(&report, "in a run whose reply is lost")?;
            }
            Round::Crash => must_fail(self.sandbox.run_with(Fault::RunDies, &load).await, &[])?,
        }
        require(self.count_commits().await? == commits + 1, "a batch must be committed exactly once")?;

        self.context.checkpoint = extract.checkpoint().map(String::from);
        self.context.overlap = extract.overlap().clone();
        if self.is_incremental {
            self.due = 0;
        }
        let again = self.sandbox.run(&load).await?;
        let when =
            if round == Round::Crash { "after a commit that it was not told of" } else { "after a commit" };
        self.must_have_read_what_is_due(&again, when)
    }

    /// Opens the next batch without the runner.
    async fn check_batch(&mut self) -> Result<Extract> {
        let first =
            self.open().await?.ok_or_else(|| Error::refused("`open` must find the rows that were added"))?;
        // The runner itself moves a cursor inside the sink.
        let gives_checkpoint =
            self.keeps_checkpoint && (first.source().is_some() || self.context.spec.cursor.is_none());
        require(
            first.checkpoint().is_some() == gives_checkpoint,
            "a batch must have a checkpoint if the source `keeps_checkpoint`, and only then",
        )?;
        let content = self.content_of(&first).await?;
        require(
            self.still_gives(&content).await?,
            "`open` must use nothing up: a second call must give the same rows and identities",
        )?;
        // Rows may arrive between a commit and the news of it.
        if self.context.checkpoint.is_some() {
            config_of(&self.sandbox.pipeline)?.committed(&self.context).await?;
            require(
                self.still_gives(&content).await?,
                "`committed` must keep the rows after its checkpoint",
            )?;
        }
        if self.keeps_checkpoint {
            if let Some(row) = content.rows.iter().find(|row| self.seen.contains(*row)) {
                return Err(Error::refused(format!("a row from before the checkpoint came again: {row}")));
            }
            self.seen.extend(content.rows);
        }
        Ok(first)
    }

    async fn still_gives(&self, content: &Content) -> Result<bool> {
        match self.open().await? {
            Some(extract) => Ok(self.content_of(&extract).await? == *content),
            None => Ok(false),
        }
    }

    async fn open(&self) -> Result<Option<Extract>> {
        config_of(&self.sandbox.pipeline)?.open(&self.context).await
    }

    /// Rows inside the sink have no reader to check, and count as no content.
    async fn content_of(&self, extract: &Extract) -> Result<Content> {
        let Some(source) = extract.source().cloned() else { return Ok(Content::default()) };
        let pipeline = self.sandbox.pipeline.clone();
        tokio::task::spawn_blocking(move || reader::check(&*source, &pipeline))
            .await
            .map_err(Error::from_cause)?
    }

    /// Renames the pipeline's file, after which no row may be new.
    async fn rename(&mut self) -> Result<()> {
        let old = &self.sandbox.pipeline;
        let path = old.folder.join(SECOND_NAME);
        fs::rename(old.folder.join(FIRST_NAME), &path).map_err(Error::from_cause)?;
        self.sandbox.pipeline = read_pipeline(&path)?.rehearsal(&old.target().table)?;
        let report = self.sandbox.run(&Load::default()).await?;
        self.must_have_read_what_is_due(&report, "after the pipeline was renamed")
    }

    async fn plan_must_find_what_is_due(&mut self, when: &str) -> Result<()> {
        let report = self.sandbox.runner.plan(&self.sandbox.pipeline, &Load::default()).await?;
        self.must_have_read_what_is_due(&report, when)
    }

    fn must_have_read_what_is_due(&self, report: &Report, when: &str) -> Result<()> {
        let (due, read) = (self.due, report.rows_read);
        require(read == due, &format!("{when}, the source must give {due} rows, but it gave {read}"))
    }

    async fn count_commits(&mut self) -> Result<usize> {
        match self.sandbox.runner.history(&self.sandbox.pipeline, None).await? {
            Some(records) => Ok(records.collect().await?.len()),
            None => Ok(0),
        }
    }
}
