//! Running a job exactly once: under an id of our own, which is sent again until its fate is known.

use std::{collections::HashMap, time::Duration};

use gcp_bigquery_client::model::{
    dataset_reference::DatasetReference, job::Job, job_configuration::JobConfiguration,
    job_configuration_query::JobConfigurationQuery, job_reference::JobReference,
    query_parameter::QueryParameter, query_parameter_type::QueryParameterType,
    query_parameter_value::QueryParameterValue,
};
use mergeline_core::sink::{Commit, Effect};
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{Api, Failure, FailureKind, or_missing};
use crate::bigquery::names;

const RUN_LABEL: &str = "mergeline_run";
const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// How long a job gets to stop after Ctrl-C.
const TIME_TO_STOP: Duration = Duration::from_secs(60);

/// A query job that has not been sent yet.
pub(in crate::bigquery) struct QueryJob {
    pub id: String,
    pub query: JobConfigurationQuery,
    labels: HashMap<String, String>,
}

impl QueryJob {
    /// Labels the job as part of `commit`.
    pub(in crate::bigquery) fn part_of(mut self, commit: &Commit) -> Self {
        self.labels.extend([
            (RUN_LABEL.into(), commit.run_id.clone()),
            ("mergeline_pipeline".into(), names::label(&commit.pipeline)),
            ("mergeline_target".into(), names::label(&commit.target)),
        ]);
        self
    }

    /// Sets the `INT64` query parameter `@name`.
    pub(in crate::bigquery) fn with_parameter(mut self, name: &str, value: u64) -> Self {
        self.query.parameter_mode = Some("NAMED".into());
        self.query.query_parameters.get_or_insert_default().push(QueryParameter {
            name: Some(name.into()),
            parameter_type: Some(QueryParameterType { r#type: "INT64".into(), ..Default::default() }),
            parameter_value: Some(QueryParameterValue {
                value: Some(value.to_string()),
                ..Default::default()
            }),
        });
        self
    }
}

/// A job that is done.
pub(in crate::bigquery) struct FinishedJob {
    /// The run that sent it, if it was part of a commit.
    run_id: Option<String>,
    pub outcome: Result<(), Failure>,
}

impl FinishedJob {
    pub(in crate::bigquery) fn is_part_of(&self, commit: &Commit) -> bool {
        self.run_id.as_ref() == Some(&commit.run_id)
    }
}

pub(super) fn new_id(step: &str) -> String {
    format!("mergeline_{step}_{}", Uuid::new_v4().simple())
}

fn run_of(job: &Job) -> Option<&String> {
    job.configuration.as_ref()?.labels.as_ref()?.get(RUN_LABEL)
}

impl Api {
    /// A job for `sql`. `step` says what it is for, in its id and in a label.
    pub(in crate::bigquery) fn query_job(&self, step: &str, sql: String) -> QueryJob {
        let (project_id, dataset_id) = (self.config.project.clone(), self.config.dataset.clone());
        let query = JobConfigurationQuery {
            query: sql,
            use_legacy_sql: Some(false),
            default_dataset: self.has_dataset.then_some(DatasetReference { project_id, dataset_id }),
            maximum_bytes_billed: self.config.maximum_bytes_billed.map(|bytes| bytes.to_string()),
            ..Default::default()
        };
        QueryJob { id: new_id(step), query, labels: self.labels(step) }
    }

    pub(super) fn labels(&self, step: &str) -> HashMap<String, String> {
        self.config.labels.clone().into_iter().chain([("mergeline_step".into(), step.into())]).collect()
    }

    pub(super) fn job_reference(&self, id: Option<&str>) -> JobReference {
        JobReference {
            project_id: Some(self.config.project.clone()),
            location: Some(self.location.clone()),
            job_id: id.map(str::to_owned),
        }
    }

    fn resource(&self, job: &QueryJob, dry_run: bool) -> Job {
        let configuration = JobConfiguration {
            query: Some(job.query.clone()),
            labels: Some(job.labels.clone()),
            dry_run: dry_run.then_some(true),
            ..Default::default()
        };
        Job {
            job_reference: Some(self.job_reference((!dry_run).then_some(&job.id))),
            configuration: Some(configuration),
            ..Default::default()
        }
    }

    /// Runs a job whose id nobody else can have taken.
    pub(in crate::bigquery) async fn run(&self, job: &QueryJob) -> Result<(), Failure> {
        self.run_or_await_rival(job).await?.outcome
    }

    /// Runs `job` or, if another run has taken its id, waits for that run's job.
    pub(in crate::bigquery) async fn run_or_await_rival(
        &self,
        job: &QueryJob,
    ) -> Result<FinishedJob, Failure> {
        self.stop_if_interrupted()?;
        tracing::debug!("starting job {}", job.id);
        let resource = self.resource(job, false);
        let reply =
            self.with_retries(|| self.client.job().insert(&self.config.project, resource.clone())).await;
        self.await_outcome(&job.id, job.labels.get(RUN_LABEL), reply).await
    }

    /// Follows the job `id` to its end, whatever the `reply` to sending it was.
    pub(super) async fn await_outcome(
        &self,
        id: &str,
        run_id: Option<&String>,
        reply: Result<Job, Failure>,
    ) -> Result<FinishedJob, Failure> {
        let job = match reply {
            Ok(job) => job,
            Err(failure) if failure.kind == FailureKind::Duplicate => self.known_job(id).await?,
            // The call that failed may not have been the first, and an earlier one may have arrived.
            Err(failure) => match (self.find_job(id).await, failure.kind) {
                (Ok(Some(job)), _) => job,
                (_, FailureKind::NoReply | FailureKind::Interrupted) => return Err(failure.leaving_open(id)),
                (Err(unclear), _) if unclear.kind == FailureKind::NoReply => {
                    return Err(unclear.leaving_open(id));
                }
                _ => return Err(failure),
            },
        };
        self.follow(id, run_id, job).await
    }

    /// Waits for the job `id`, if there is one. It is cancelled on Ctrl-C only if it is of `run_id`.
    pub(in crate::bigquery) async fn await_job(
        &self,
        id: &str,
        run_id: &String,
    ) -> Result<Option<FinishedJob>, Failure> {
        match self.find_job(id).await? {
            Some(job) => self.follow(id, Some(run_id), job).await.map(Some),
            None => Ok(None),
        }
    }

    /// Polls `job` until it is done. On Ctrl-C, a job of `run_id` is asked to stop, and a rival's is left alone.
    async fn follow(&self, id: &str, run_id: Option<&String>, mut job: Job) -> Result<FinishedJob, Failure> {
        let is_ours = run_of(&job) == run_id;
        if is_ours {
            self.usage().job_ids.push(id.to_owned());
        }
        let (mut pause, mut stop_by) = (FIRST_POLL, None);
        while job.status.as_ref().and_then(|status| status.state.as_deref()) != Some("DONE") {
            match stop_by {
                None if self.cancel.run_until_cancelled(sleep(pause)).await.is_some() => {}
                None if !is_ours => return Err(Failure::interrupted()),
                None => {
                    self.ask_to_stop(id).await;
                    (pause, stop_by) = (FIRST_POLL, Some(Instant::now() + TIME_TO_STOP));
                }
                Some(deadline) if Instant::now() < deadline => sleep(pause).await,
                Some(_) => {
                    return Err(Failure::new(FailureKind::NoReply, "it has not stopped yet").leaving_open(id));
                }
            }
            pause = SLOWEST_POLL.min(pause * 3 / 2);
            job = self.known_job(id).await?;
        }
        let billed = job.statistics.as_ref().and_then(|all| all.query.as_ref()?.total_bytes_billed.as_ref());
        if let Some(bytes) = billed.and_then(|bytes| bytes.parse::<u64>().ok()).filter(|_| is_ours) {
            *self.usage().bytes_billed.get_or_insert(0) += bytes;
        }
        // `status.errors` may be filled on success. Only `errorResult` means failure.
        let error = job.status.as_ref().and_then(|status| status.error_result.as_ref());
        let outcome = match error.map(|error| Failure::of_job(id, error)) {
            Some(failure) if failure.kind == FailureKind::Stopped && stop_by.is_some() => {
                Err(Failure::interrupted())
            }
            Some(failure) => Err(failure),
            None => Ok(()),
        };
        Ok(FinishedJob { run_id: run_of(&job).cloned(), outcome })
    }

    pub(super) async fn find_job(&self, id: &str) -> Result<Option<Job>, Failure> {
        let (jobs, project) = (self.client.job(), &self.config.project);
        or_missing(self.with_retries(|| jobs.get_job(project, id, Some(&self.location))).await)
    }

    /// A job that is known to exist. For a short while after it was accepted, BigQuery may deny that.
    async fn known_job(&self, id: &str) -> Result<Job, Failure> {
        for delay in self.retry_delays() {
            match self.find_job(id).await.map_err(|failure| failure.leaving_open(id))? {
                Some(job) => return Ok(job),
                None => sleep(delay).await,
            }
        }
        Err(Failure::new(FailureKind::NotFound, "BigQuery accepted it, and now cannot find it")
            .leaving_open(id))
    }

    /// Only asks. The job may succeed all the same, so what it then reports is what counts.
    async fn ask_to_stop(&self, id: &str) {
        tracing::warn!("asking BigQuery to cancel job {id}");
        let path = ["projects", &self.config.project, "jobs", id, "cancel"];
        let location = [("location", &self.location)];
        let reply =
            self.fetch::<IgnoredAny>(|| self.request(Method::POST, &path).query(&location).json(&json!({})));
        if let Err(failure) = reply.await {
            tracing::debug!("the request to cancel failed: {failure}");
        }
    }

    /// The bytes that the query `sql` would scan.
    pub(in crate::bigquery) async fn dry_run(&self, sql: String) -> Result<Option<u64>, Failure> {
        self.stop_if_interrupted()?;
        let resource = self.resource(&self.query_job("estimate", sql), true);
        // The reply has the query's schema, and the library's model of that lacks some types.
        let path = ["projects", &self.config.project, "jobs"];
        let job: Json = self.fetch(|| self.request(Method::POST, &path).json(&resource)).await?;
        Ok(number(&job["statistics"]["totalBytesProcessed"]))
    }

    /// What each DML statement of the finished script `id` did, in order.
    pub(in crate::bigquery) async fn dml_effects(&self, id: &str) -> Result<Vec<Effect>, Failure> {
        #[derive(Deserialize)]
        struct List {
            jobs: Option<Vec<Json>>,
        }
        let path = ["projects", &self.config.project, "jobs"];
        let options = [("parentJobId", id), ("maxResults", "1000")];
        let list: List = self.fetch(|| self.request(Method::GET, &path).query(&options)).await?;
        let mut children = list.jobs.unwrap_or_default();
        children.retain(|child| {
            let kind = child["statistics"]["query"]["statementType"].as_str();
            matches!(kind, Some("INSERT" | "UPDATE" | "DELETE" | "MERGE"))
        });
        // Their ids end in a counter, which settles ties.
        children.sort_by_key(|child| {
            let id = child["jobReference"]["jobId"].as_str().unwrap_or_default();
            (number(&child["statistics"]["creationTime"]), id.len(), id.to_owned())
        });
        Ok(children.iter().map(effect_of).collect())
    }
}

/// A count that is zero may be left out.
fn effect_of(statement: &Json) -> Effect {
    let stats = &statement["statistics"]["query"]["dmlStats"];
    let [inserted, updated, deleted] = ["insertedRowCount", "updatedRowCount", "deletedRowCount"]
        .map(|name| number(&stats[name]).unwrap_or(0));
    let mut effect = Effect::default();
    effect.written = Some(inserted + updated);
    effect.deleted = Some(deleted);
    effect
}

/// The API sends integers as text.
fn number(json: &Json) -> Option<u64> {
    json.as_str()?.parse().ok()
}
