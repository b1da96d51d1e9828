//! Plays a test, as written or under one of the laws that hold for every strategy on every sink.

use mergeline_core::{Error, ErrorKind, Load, Outcome, Report, Result, quoted, spec::Pipeline};

use crate::{
    faults::Fault,
    sandbox::Sandbox,
    session::Session,
    snapshot::Snapshot,
    test_file::{Batch, Test},
};

/// What is done around each batch besides applying it. None of it may change what the test expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Law {
    /// Nothing.
    AsWritten,
    /// A commit that fails at its very end changes no row.
    Atomicity,
    /// A batch applies once, although its reply is lost and it is sent again under its id.
    ExactlyOnce,
    /// Compaction changes no visible row.
    Compaction,
}

impl Law {
    pub(crate) const ALL: [Self; 4] = [Self::AsWritten, Self::Atomicity, Self::ExactlyOnce, Self::Compaction];
}

/// Plays `test` under `law`, on a new target like that of `pipeline`.
pub(crate) async fn check(session: &mut Session, pipeline: &Pipeline, test: &Test, law: Law) -> Result<()> {
    session.in_sandbox(pipeline, async |sandbox| sandbox.play(test, law).await).await
}

impl Sandbox<'_> {
    async fn play(&mut self, test: &Test, law: Law) -> Result<()> {
        if let Some(rows) = &test.given {
            self.seed(rows).await.map_err(|error| error.at("given"))?;
        }
        for (at, batch) in test.batches.iter().enumerate() {
            self.play_batch(batch, at, law).await.map_err(|error| error.at(format!("batch {}", at + 1)))?;
        }
        Ok(())
    }

    async fn play_batch(&mut self, batch: &Batch, at: usize, law: Law) -> Result<()> {
        match (self.load_of(batch)?, &batch.error) {
            (Some(load), None) => self.apply(load, at, law).await?,
            (Some(load), Some(text)) => self.must_refuse(&load, std::slice::from_ref(text)).await?,
            (None, None) => drop(self.compact(&batch.partitions).await?),
            (None, Some(text)) => {
                must_fail(self.compact(&batch.partitions).await, std::slice::from_ref(text))?
            }
        }
        if law == Law::Compaction || (batch.compact && batch.rows.is_some()) {
            let before = self.snapshot().await?;
            self.compact(&[]).await?;
            self.must_still_be(&before, "compaction changed what readers see").await?;
        }
        match &batch.expect {
            Some(rows) => self.expect(rows).await,
            None => Ok(()),
        }
    }

    async fn apply(&mut self, mut load: Load, at: usize, law: Law) -> Result<()> {
        if law == Law::Atomicity {
            self.fail_commit(&load).await?;
        }
        if law != Law::ExactlyOnce {
            return self.run(&load).await.map(drop);
        }
        load.batch_id.get_or_insert_with(|| format!("law-{at}"));
        let first = self.run_with(Fault::ReplyIsLost, &load).await?;
        let (before, again) = (self.snapshot().await?, self.run(&load).await?);
        if first.outcome == Outcome::Applied
            && (again.outcome, again.commit) != (Outcome::AlreadyApplied, first.commit)
        {
            return Err(Error::refused("a batch id was not recognised the second time"));
        }
        self.must_still_be(&before, "a repeated batch id changed rows").await
    }

    /// Runs `load` with a commit that fails at its very end, which must change no row.
    pub(crate) async fn fail_commit(&mut self, load: &Load) -> Result<()> {
        let before = self.snapshot().await?;
        self.next_fault.set(Fault::LastStatementFails);
        let result = self.run(load).await;
        // The fault is still there if the batch needed no commit.
        if self.next_fault.take().is_none() {
            must_fail(result, &[])?;
        }
        self.must_still_be(&before, "a failed commit changed rows").await
    }

    /// Runs `load`, whose commit meets `fault`.
    pub(crate) async fn run_with(&mut self, fault: Fault, load: &Load) -> Result<Report> {
        self.next_fault.set(fault);
        let result = self.run(load).await;
        self.next_fault.take();
        result
    }

    async fn must_refuse(&mut self, load: &Load, texts: &[String]) -> Result<()> {
        let before = self.snapshot().await?;
        must_fail(self.run(load).await, texts)?;
        self.must_still_be(&before, "a refused batch changed rows").await
    }

    async fn must_still_be(&mut self, before: &Snapshot, problem: &str) -> Result<()> {
        self.snapshot().await?.must_match(before).map_err(|diff| Error::refused(diff).at(problem))
    }
}

/// Fails unless `result` is an error with all of `texts` in it.
pub(crate) fn must_fail<T>(result: Result<T>, texts: &[String]) -> Result<()> {
    let Err(error) = result else {
        return Err(Error::refused(format!(
            "expected an error with {}, but it succeeded",
            quoted(texts.join(", "))
        )));
    };
    match texts.iter().find(|text| !error.to_string().contains(*text)) {
        _ if error.kind() == ErrorKind::Interrupted => Err(error),
        Some(text) => {
            Err(Error::refused(format!("expected an error with {}, but it was: {error}", quoted(text)))
                .caused_by(error))
        }
        None => Ok(()),
    }
}
