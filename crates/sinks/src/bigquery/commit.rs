//! Carrying a commit out: its DDL, then its transaction, and finding out what happened if that is unclear.

use futures_util::future::try_join_all;
use mergeline_core::{
    CrashPoint, Error, ErrorKind, Result,
    plan::Query,
    quoted,
    sink::{Commit, Receipt, Rows},
};

use super::{
    api::{Api, Cause, Failure},
    doubts::doubts,
    script::{KNOWN_COLUMNS, Setup, Shape, Transaction, joined},
    sink::BigQuery,
};
use crate::sql::Renderer;

impl BigQuery {
    pub(super) async fn commit_transaction(&mut self, commit: &Commit) -> Result<Receipt> {
        let transaction = Transaction::new(self.sql(), commit, self.columns_before)?;
        self.set_up(commit).await?;
        let job = self.api.query_job("commit", transaction.block.clone()).of(commit);
        CrashPoint::BeforeCommit.reached().await;
        self.api.stop_if_interrupted()?;
        let outcome = self.api.run(&job).await;

        let (api, mut receipt) = (self.api.uninterrupted(), Receipt::default());
        match outcome {
            Ok(()) => {
                self.columns_before = 0;
                // The commit has landed. What cannot be found out about it is left out of the report.
                let number = async { number_in(api.rows(&job.id).await?).await };
                let (number, effects) = tokio::join!(number, api.effects(&job.id));
                receipt.number = number.ok().flatten();
                receipt.effects =
                    effects.ok().and_then(|all| transaction.effects(commit, &all)).unwrap_or_default();
            }
            Err(failure) if failure.cause == Cause::Conflict => return Err(failure.into()),
            Err(failure) if failure.cause == Cause::Stale => {
                self.notice_dropped_columns(commit).await?;
                return Err(failure.into());
            }
            Err(failure) => receipt.number = Some(self.landed_despite(failure, &api, commit).await?),
        }
        receipt.effects.resize(commit.steps.len(), Default::default());
        Ok(receipt)
    }

    /// A script can be cancelled, or die, just after its `COMMIT`. Gives the commit's number if it was so.
    async fn landed_despite(&self, failure: Failure, api: &Api, commit: &Commit) -> Result<u64> {
        let is_doubtful = matches!(failure.cause, Cause::Backend | Cause::Stopped | Cause::Interrupted);
        match self.number(api, &commit.landed).await {
            Ok(Some(number)) => Ok(number),
            Err(error) if is_doubtful => {
                let message =
                    format!("cannot tell whether a job that was stopped had committed: {}", error.message());
                Err(Error::new(ErrorKind::Unknown, message))
            }
            _ => Err(failure.into()),
        }
    }

    /// The state table knowing of more columns than there are means a rival, unless the tables are as planned.
    async fn notice_dropped_columns(&mut self, commit: &Commit) -> Result<()> {
        let recorded = self.api.peek(&self.id(&commit.lock.table.name), KNOWN_COLUMNS).await?;
        self.verify(commit).await?;
        self.columns_before = recorded.and_then(|count| count.parse().ok()).unwrap_or(0);
        Ok(())
    }

    /// Runs the commit's DDL, and verifies the tables that result.
    pub(super) async fn set_up(&mut self, commit: &Commit) -> Result<()> {
        let Setup { tables, views } = Setup::new(self.sql(), commit)?;
        self.api.create_dataset_if_missing().await?;
        self.run_ddl(&tables, commit).await?;
        self.verify(commit).await?;
        if !views.is_empty() {
            self.run_ddl(&views, commit).await?;
            // A rival may just have added a column, and ours may have replaced the view that showed it.
            self.verify(commit).await?;
        }
        doubts(&self.known, commit).for_each(|doubt| tracing::warn!("{doubt}"));
        CrashPoint::DdlDone.reached().await;
        Ok(())
    }

    async fn run_ddl(&self, statements: &[String], commit: &Commit) -> Result<()> {
        if !statements.is_empty() {
            self.api.run(&self.api.query_job("ddl", joined(statements)).of(commit)).await?;
        }
        Ok(())
    }

    /// Fails with `Stale` unless the target's relations are what the commit expects after its DDL.
    pub(super) async fn verify(&mut self, commit: &Commit) -> Result<()> {
        let ids: Vec<_> = commit.names.iter().map(|name| self.id(name)).collect();
        let found = try_join_all(ids.iter().map(|id| self.api.table(id))).await?;
        let shape = Shape::of(commit, self.config.dml);
        for (name, info) in commit.names.iter().zip(found) {
            if !shape.allows(name, info.as_ref().map(|info| info.relation()).as_ref()) {
                let message = format!("{} was created or altered by another writer", quoted(name));
                return Err(Error::new(ErrorKind::Stale, message));
            }
            self.known.tables.extend(info.map(|info| (name.clone(), info)));
        }
        Ok(())
    }

    /// The integer that `query` gives, if it gives one.
    pub(super) async fn number(&self, api: &Api, query: &Query) -> Result<Option<u64>> {
        let sql = Renderer::new(&self.sql()).query(query)?;
        number_in(api.select("read", sql).await?).await
    }
}

async fn number_in(rows: Rows) -> Result<Option<u64>> {
    let rows = rows.collect().await?;
    Ok(rows.first().and_then(|row| row.first()?.as_i64()?.try_into().ok()))
}
