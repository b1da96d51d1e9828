//! Committing without DML, where the job id is the lock.
//!
//! A target's writing jobs are numbered, and BigQuery gives an id to one job only. Job n + 1 is sent only
//! once job n is done, so no two ever overlap, and no overwrite can wipe out an append that it did not read.

use gcp_bigquery_client::model::{
    query_parameter::QueryParameter, query_parameter_type::QueryParameterType,
    query_parameter_value::QueryParameterValue,
};
use mergeline_core::{
    CrashPoint, Error, ErrorKind, Result,
    data::Value,
    plan::{Aggregate, Node, Query, Write, col},
    quoted,
    sink::{Action, Commit, Receipt},
};

use super::{
    api::{Finished, QueryJob, TableInfo},
    script::{COMMIT_NUMBER, Disposition, JOB_SERIES, Jobs, WritingJob},
    sink::BigQuery,
};

/// An append that may have landed. Its record is a job of its own, so the runner cannot always tell.
pub(super) struct Append {
    job_id: String,
    number: u64,
}

struct Series(String);

impl Series {
    fn job_id(&self, number: u64) -> String {
        format!("mergeline_write_{}_{number}", self.0)
    }
}

impl BigQuery {
    pub(super) async fn commit_jobs(&mut self, commit: &Commit) -> Result<Receipt> {
        let Jobs { steps, records } = Jobs::new(self.sql(), commit)?;
        self.set_up(commit).await?;
        let (series, last) = self.await_last_job(commit).await?;
        let number = match self.earlier_append(commit).await? {
            Some(number) => number,
            None => self.write_after(&series, last, commit, &steps).await?,
        };
        for record in &records {
            self.append_record(commit, record, number).await;
        }
        let mut receipt = Receipt::default();
        receipt.number = Some(number);
        receipt.effects.resize(commit.steps.len(), Default::default());
        Ok(receipt)
    }

    /// The number of an append that an earlier attempt of this run lost track of, if it succeeded.
    /// If it has yet to arrive, it and this attempt's append ask for the same number, and one of them runs.
    async fn earlier_append(&self, commit: &Commit) -> Result<Option<u64>> {
        let Some(Append { job_id, number }) = &self.last_append else { return Ok(None) };
        let job = self.api.await_job(job_id, &commit.run_id).await?;
        Ok(job.filter(|job| is_of(job, commit) && job.outcome.is_ok()).map(|_| *number))
    }

    /// Runs `steps` under the numbers that follow `number`, and gives the last.
    async fn write_after(
        &mut self,
        series: &Series,
        mut number: u64,
        commit: &Commit,
        steps: &[WritingJob],
    ) -> Result<u64> {
        // What holds now still holds if this run wins the next number.
        self.verify(commit).await?;
        self.check_guards(commit).await?;
        self.check_overwrites(steps).await?;
        CrashPoint::BeforeCommit.reached().await;
        for step in steps {
            number += 1;
            let mut job = self.job(commit, step, number);
            job.id = series.job_id(number);
            if commit.action == Action::Load {
                self.last_append = Some(Append { job_id: job.id.clone(), number });
            }
            let finished = self.api.contend(&job).await?;
            if !is_of(&finished, commit) {
                let message = format!("another run wrote to {} first", quoted(&commit.target));
                return Err(Error::new(ErrorKind::Retry, message));
            }
            finished.outcome?;
        }
        Ok(number)
    }

    /// Waits until the target has no running job, and gives the last number that is taken.
    async fn await_last_job(&self, commit: &Commit) -> Result<(Series, u64)> {
        let state = &commit.lock.table.name;
        let series = self.api.peek(&self.id(state), JOB_SERIES).await?;
        let series =
            Series(series.ok_or_else(|| Error::fatal(format!("{} has lost its row", quoted(state))))?);
        // BigQuery forgets jobs after six months, and the records lack those that failed or just ended.
        let mut last = self.number(&self.api, &last_recorded(commit)?).await?.unwrap_or(0);
        while self.api.await_job(&series.job_id(last + 1), &commit.run_id).await?.is_some() {
            last += 1;
        }
        Ok((series, last))
    }

    async fn check_guards(&self, commit: &Commit) -> Result<()> {
        let guards =
            commit.guards.iter().map(|guard| self.sql().exists(guard)).collect::<Result<Vec<_>>>()?;
        if guards.is_empty() {
            return Ok(());
        }
        let rows = self.api.select("read", format!("SELECT {} AS outdated", guards.join(" OR "))).await?;
        if rows.collect().await? == [[Value::Bool(false)]] {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Stale, format!("another run has changed {}", quoted(&commit.target))))
    }

    async fn check_overwrites(&self, steps: &[WritingJob]) -> Result<()> {
        let overwrites = steps.iter().filter(|step| !matches!(step.disposition, Disposition::Append));
        let mut tables: Vec<_> = overwrites.map(|step| &step.table).collect();
        tables.dedup();
        for name in tables {
            let refuse = |why| Error::refused(format!("cannot overwrite {}, which has {why}", quoted(name)));
            let info = self.known.tables.get(name);
            if info.is_some_and(TableInfo::is_partitioned_by_ingestion) {
                return Err(refuse("partitions by ingestion time").with_hint(
                    "every row would move to today's; use a copy that is partitioned by a column",
                ));
            }
            if info.is_some_and(|info| info.streaming_buffer.is_some()) {
                return Err(refuse("rows in the streaming buffer").with_hint(
                    "stop streaming into it, and compact when the buffer is gone, within 90 minutes",
                ));
            }
            if self.api.has_row_policies(&self.id(name)).await? {
                return Err(refuse("row access policies").with_hint(
                    "an overwrite would lose the rows that they hide, and may drop them; put them on a copy",
                ));
            }
        }
        Ok(())
    }

    /// By now the rows are written, so a failure cannot be left to the runner.
    async fn append_record(&self, commit: &Commit, record: &WritingJob, number: u64) {
        let api = self.api.uninterrupted();
        let mut delays = api.delays();
        while let Err(error) = api.run(&self.job(commit, record, number)).await.map_err(Error::from) {
            let Some(delay) = delays.next().filter(|_| error.kind() == ErrorKind::Retry) else {
                let (table, why) = (quoted(&record.table), error.message());
                return tracing::warn!("the rows are written, but {table} may lack this run's record: {why}");
            };
            tokio::time::sleep(delay).await;
        }
    }

    fn job(&self, commit: &Commit, step: &WritingJob, number: u64) -> QueryJob {
        let mut destination = self.id(&step.table).reference();
        let disposition = match &step.disposition {
            Disposition::Append => "WRITE_APPEND",
            // Plain WRITE_TRUNCATE would replace the schema too, with its modes, descriptions and tags.
            Disposition::OverwriteTable => "WRITE_TRUNCATE_DATA",
            Disposition::OverwritePartition(decorator) => {
                destination.table_id.extend(["$", decorator]);
                "WRITE_TRUNCATE"
            }
        };
        let mut job = self.api.query_job("commit", step.query.clone()).of(commit);
        let query = &mut job.query;
        query.destination_table = Some(destination);
        query.write_disposition = Some(disposition.into());
        query.create_disposition = Some("CREATE_NEVER".into());
        query.parameter_mode = Some("NAMED".into());
        query.query_parameters = Some(vec![QueryParameter {
            name: Some(COMMIT_NUMBER.into()),
            parameter_type: Some(QueryParameterType { r#type: "INT64".into(), ..Default::default() }),
            parameter_value: Some(QueryParameterValue {
                value: Some(number.to_string()),
                ..Default::default()
            }),
        }]);
        // A job that does not repeat how its destination is laid out may be rejected as incompatible.
        if let Some(info) = self.known.tables.get(&step.table).cloned() {
            query.time_partitioning = info.time_partitioning;
            query.range_partitioning = info.range_partitioning;
            query.clustering = info.clustering;
        }
        job
    }
}

fn is_of(job: &Finished, commit: &Commit) -> bool {
    job.run_id.as_ref() == Some(&commit.run_id)
}

/// The greatest number among the target's run records.
fn last_recorded(commit: &Commit) -> Result<Query> {
    let is_read =
        |name: &String| commit.landed.reads(&|node| matches!(node, Node::Scan(table) if table.name == *name));
    let runs = commit.records.iter().map(Write::table).find(|table| is_read(&table.name));
    let (Some(runs), [number]) = (runs, commit.landed.columns()) else {
        return Err(Error::fatal("the commit has no run record"));
    };
    Ok(Query::scan(runs).aggregate(&[], [(number.clone(), Aggregate::Max(col(&number.name)))]))
}
