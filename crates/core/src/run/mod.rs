//! The runner: from a pipeline and a batch to a commit, with the retry policy.

mod census;
mod checks;
mod columns;
mod commit;
mod compact;
mod drift;
mod files;
mod keys;
mod ledger;
mod load;
mod migrate;
mod once;
mod origin;
mod report;
mod retry;
mod screen;
mod select;
mod show;
mod staged;
mod stored;
mod turn;

use std::{sync::Arc, time::Instant};

pub use load::Load;
pub use report::{Outcome, Progress, Report};
use retry::Retries;
use stored::Stored;

use crate::{
    CancellationToken, Error, ErrorKind, Result,
    sink::{Action, Rows, Sink},
    spec::Pipeline,
};

type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// Runs pipelines on one session of a sink, one at a time. Use several runners to run them in parallel.
pub struct Runner {
    sink: Box<dyn Sink>,
    cancel: CancellationToken,
    on_progress: OnProgress,
}

/// One run of one pipeline, across its attempts.
struct Run<'a> {
    sink: &'a mut dyn Sink,
    pipeline: &'a Pipeline,
    cancel: CancellationToken,
    on_progress: OnProgress,
    id: String,
    only_plans: bool,
    retries: Retries,
    /// The report of the last commit that was sent, in case the ledger shows that it landed after all.
    sent: Option<Report>,
    /// Whether a commit's reply was lost.
    is_in_doubt: bool,
}

#[derive(Clone, Copy)]
enum Task<'a> {
    Load(&'a Load),
    Compact(&'a [String]),
}

impl Runner {
    /// A runner on `sink`, which was opened with the same `cancel`.
    pub fn new(sink: Box<dyn Sink>, cancel: &CancellationToken) -> Self {
        Self { sink, cancel: cancel.clone(), on_progress: Arc::new(drop) }
    }

    /// Has `listener` told how the work goes. It may be called from any thread.
    pub fn on_progress(&mut self, listener: impl Fn(Progress) + Send + Sync + 'static) {
        self.on_progress = Arc::new(listener);
    }

    /// The session.
    pub fn sink(&mut self) -> &mut dyn Sink {
        &mut *self.sink
    }

    /// Applies one batch, exactly once or not at all.
    pub async fn run(&mut self, pipeline: &Pipeline, load: &Load) -> Result<Report> {
        self.execute(pipeline, Task::Load(load), false).await
    }

    /// Reads the batch and reports the script that [`run`](Self::run) would execute, changing nothing.
    pub async fn plan(&mut self, pipeline: &Pipeline, load: &Load) -> Result<Report> {
        self.execute(pipeline, Task::Load(load), true).await
    }

    /// Compacts the named partitions or, with none, the whole target.
    pub async fn compact(&mut self, pipeline: &Pipeline, partitions: &[String]) -> Result<Report> {
        self.execute(pipeline, Task::Compact(partitions), false).await
    }

    /// The rows that readers see, by key or partition.
    pub async fn show(&mut self, pipeline: &Pipeline, limit: Option<u64>) -> Result<Rows> {
        show::show(self.sink(), pipeline, limit).await
    }

    /// The target's last `limit` run records, the newest first. `None` if it was never run.
    pub async fn history(&mut self, pipeline: &Pipeline, limit: Option<u64>) -> Result<Option<Rows>> {
        let stored = Stored::inspect(self.sink(), pipeline).await?;
        stored.ledger.read_state(self.sink(), &stored.catalog).await?;
        match stored.catalog.contains_key(&stored.ledger.runs.name) {
            true => self.sink.read(&stored.ledger.history(limit)).await.map(Some),
            false => Ok(None),
        }
    }

    /// Drops the target with all its helper tables. It is meant for a [rehearsal](Pipeline::rehearsal).
    pub async fn drop_target(&mut self, pipeline: &Pipeline) -> Result<()> {
        let mut stored = Stored::inspect(self.sink(), pipeline).await?;
        if let Some(target) = stored.target(pipeline)? {
            stored.inspect_layout(self.sink(), &pipeline.strategy().layout(&target)?).await?;
        }
        stored.catalog.retain(|name, _| !(pipeline.intake.borrowed && *name == pipeline.intake.home));
        self.sink.drop_all(&stored.catalog).await
    }

    async fn execute(&mut self, pipeline: &Pipeline, task: Task<'_>, only_plans: bool) -> Result<Report> {
        let _turn = turn::take(&self.sink.label(), &pipeline.target.table).await;
        let started = Instant::now();
        self.sink.take_usage();
        let mut run = Run {
            sink: &mut *self.sink,
            pipeline,
            cancel: self.cancel.clone(),
            on_progress: self.on_progress.clone(),
            id: uuid::Uuid::new_v4().simple().to_string(),
            only_plans,
            retries: Retries::default(),
            sent: None,
            is_in_doubt: false,
        };
        let mut report = run.until_settled(task).await?;
        report.usage = self.sink.take_usage();
        report.seconds = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
        Ok(report)
    }
}

impl Run<'_> {
    async fn until_settled(&mut self, task: Task<'_>) -> Result<Report> {
        loop {
            let result = self.attempt(task).await;
            if let Err(error) = self.sink.discard().await {
                tracing::warn!("could not drop a staging table, which will expire by itself: {error}");
            }
            let Err(error) = result else { return result };
            if let Err(error) = self.retries.wait(error, &self.cancel).await {
                return Err(if self.is_in_doubt { self.unsettled(&error) } else { error });
            }
        }
    }

    async fn attempt(&mut self, task: Task<'_>) -> Result<Report> {
        if self.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let mut stored = Stored::inspect(self.sink, self.pipeline).await?;
        let result = self.attempt_on(&mut stored, task).await;
        // A refusal may rest on tables that a rival has since created or changed.
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Refused)
            && stored.is_outdated(self.sink).await
        {
            return Err(Error::new(ErrorKind::Stale, "the target changed while the batch was read"));
        }
        result
    }

    async fn attempt_on(&mut self, stored: &mut Stored, task: Task<'_>) -> Result<Report> {
        stored.read_ledger(self.sink, self.pipeline).await?;
        stored.check_numbering(self.sink).await?;
        if let Some(report) = &self.sent
            && let Some(record) = stored.find_run(self.sink, ledger::RUN_ID, &self.id).await?
        {
            return Ok(Report { commit: Some(record.number), ..report.clone() });
        }
        match task {
            Task::Load(load) => self.load(stored, load).await,
            Task::Compact(partitions) => self.compact(stored, partitions).await,
        }
    }

    fn report(&self, action: Action) -> Report {
        Report::new(self.pipeline, action)
    }

    fn unsettled(&self, cause: &Error) -> Error {
        let kind = if cause.kind() == ErrorKind::Interrupted { cause.kind() } else { ErrorKind::Unknown };
        let cause = if kind == ErrorKind::Interrupted { "interrupted" } else { cause.message() };
        Error::new(kind, format!("the commit's reply was lost, so it may or may not have landed: {cause}"))
            .with_hint(format!(
                "look for the run id {} in `mergeline history`; with a --batch-id, a rerun is safe",
                self.id
            ))
    }
}
