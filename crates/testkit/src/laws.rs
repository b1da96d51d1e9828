//! Playing a test, as written or with the laws that hold for every strategy on every sink.

use mergeline_core::{Error, ErrorKind, Load, Outcome, Result, quoted};

use crate::{
    compare::Snapshot,
    faults::Fault,
    format::{Batch, Test},
    rig::Rig,
};

/// What is done around each batch besides applying it. None of it may change what the test expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Law {
    /// Nothing.
    AsWritten,
    /// A commit that fails at its very end changes no row.
    Atomicity,
    /// A batch applies once, although its reply is lost and it is sent again under its id.
    Once,
    /// Compaction changes no visible row.
    Compaction,
}

impl Law {
    pub(crate) const ALL: [Self; 4] = [Self::AsWritten, Self::Atomicity, Self::Once, Self::Compaction];
}

impl Rig<'_> {
    pub(crate) async fn play(&mut self, test: &Test, law: Law) -> Result<()> {
        if let Some(rows) = &test.given {
            self.seed(rows).await.map_err(|error| error.at("given"))?;
        }
        for (at, batch) in test.batches.iter().enumerate() {
            self.step(batch, at, law).await.map_err(|error| error.at(format!("batch {}", at + 1)))?;
        }
        Ok(())
    }

    async fn step(&mut self, batch: &Batch, at: usize, law: Law) -> Result<()> {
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
            let before = self.snapshot().await?;
            self.fuse.replace(Some(Fault::LastStatementFails));
            let result = self.run(&load).await;
            // The fuse is still there if the batch needed no commit.
            if self.fuse.replace(None).is_none() {
                must_fail(result, &[])?;
            }
            self.must_still_be(&before, "a failed commit changed rows").await?;
        }
        if law != Law::Once {
            return self.run(&load).await.map(drop);
        }
        load.batch_id.get_or_insert_with(|| format!("law-{at}"));
        self.fuse.replace(Some(Fault::ReplyIsLost));
        let first = self.run(&load).await;
        self.fuse.replace(None);
        let (first, before, again) = (first?, self.snapshot().await?, self.run(&load).await?);
        if first.outcome == Outcome::Applied
            && (again.outcome, again.commit) != (Outcome::AlreadyApplied, first.commit)
        {
            return Err(Error::refused("a batch id was not recognised the second time"));
        }
        self.must_still_be(&before, "a repeated batch id changed rows").await
    }

    pub(crate) async fn must_refuse(&mut self, load: &Load, texts: &[String]) -> Result<()> {
        let before = self.snapshot().await?;
        must_fail(self.run(load).await, texts)?;
        self.must_still_be(&before, "a refused batch changed rows").await
    }

    async fn must_still_be(&mut self, before: &Snapshot, problem: &str) -> Result<()> {
        self.snapshot().await?.must_match(before).map_err(|diff| Error::refused(diff).at(problem))
    }
}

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
            Err(Error::refused(format!("expected an error with {}, but it was: {error}", quoted(text))))
        }
        None => Ok(()),
    }
}
