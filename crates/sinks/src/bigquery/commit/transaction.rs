//! Sending a commit's transaction, and finding out what happened if that is unclear.
//!
//! A commit that has landed is never reported as failed, and one that may have is reported as `Unknown`.

use mergeline_core::{
    CrashPoint, Error, ErrorKind, Result,
    sink::{Commit, Effect, Receipt},
};

use super::{ddl, parameters::with_measures};
use crate::bigquery::{
    api::{Api, Failure, FailureKind},
    script::{DdlScript, KNOWN_COLUMNS, Transaction},
    session::{Session, first_number},
};

#[derive(Default)]
pub(in crate::bigquery) struct TransactionWriter {
    /// How many columns the target had before someone dropped some by hand, if this session has noticed.
    columns_before_drop: usize,
}

impl TransactionWriter {
    pub(super) fn script(&self, session: &Session, commit: &Commit) -> Result<Transaction> {
        Transaction::new(session.dialect(), commit, self.columns_before_drop)
    }

    pub(super) async fn commit(
        &mut self,
        session: &mut Session,
        commit: &Commit,
        ddl: &DdlScript,
    ) -> Result<Receipt> {
        let transaction = self.script(session, commit)?;
        ddl::run(session, commit, ddl).await?;
        CrashPoint::BeforeCommit.reached().await;
        let job = session.api.query_job("commit", transaction.sql.clone()).part_of(commit);
        let job = with_measures(job, session, commit);
        session.api.stop_if_interrupted()?;

        let mut receipt = Receipt::default();
        match session.api.run(&job).await {
            Ok(()) => {
                self.columns_before_drop = 0;
                // The commit has landed. What cannot be found out about it is left out of the report.
                let api = session.api.uninterrupted();
                let (number, effects) = tokio::join!(commit_number(&api, &job.id), api.dml_effects(&job.id));
                receipt.number = number.ok().flatten();
                receipt.effects =
                    effects.ok().and_then(|all| transaction.effects_of_steps(&all)).unwrap_or_default();
            }
            Err(failure) if failure.kind == FailureKind::Conflict => return Err(failure.into()),
            Err(failure) if failure.kind == FailureKind::Stale => {
                self.notice_dropped_columns(session, commit).await?;
                return Err(failure.into());
            }
            Err(failure) => receipt.number = Some(number_if_landed(session, commit, failure).await?),
        }
        receipt.effects.resize(commit.steps.len(), Effect::default());
        Ok(receipt)
    }

    /// The state table knowing of more columns than there are means that a rival has added one. But if the
    /// tables are still as planned, a column was dropped by hand, and the next attempt must accept that.
    async fn notice_dropped_columns(&mut self, session: &mut Session, commit: &Commit) -> Result<()> {
        let state = session.config.table_id(&commit.lock.table.name);
        let recorded = session.api.first_value(&state, KNOWN_COLUMNS).await?;
        ddl::verify_schema(session, commit).await?;
        self.columns_before_drop = recorded.and_then(|count| count.parse().ok()).unwrap_or(0);
        Ok(())
    }
}

async fn commit_number(api: &Api, job_id: &str) -> Result<Option<u64>> {
    first_number(api.rows(job_id).await?).await
}

/// A script can be cancelled, or die, just after its `COMMIT`. Gives the commit's number if it was so.
async fn number_if_landed(session: &Session, commit: &Commit, failure: Failure) -> Result<u64> {
    let may_have_landed =
        matches!(failure.kind, FailureKind::Backend | FailureKind::Stopped | FailureKind::Interrupted);
    match recorded_number(session, commit).await {
        Ok(Some(number)) => Ok(number),
        Err(error) if may_have_landed => {
            let message =
                format!("cannot tell whether a job that was stopped had committed: {}", error.message());
            Err(Error::new(ErrorKind::Unknown, message).caused_by(error))
        }
        _ => Err(failure.into()),
    }
}

async fn recorded_number(session: &Session, commit: &Commit) -> Result<Option<u64>> {
    let sql = session.sql_of(&commit.landed)?;
    first_number(session.api.uninterrupted().select("read", sql).await?).await
}
