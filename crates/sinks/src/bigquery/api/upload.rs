//! Sending a Parquet file to a load job, through a resumable upload.
//!
//! However often the upload starts again, it names one job id, so the file is loaded at most once.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use gcp_bigquery_client::model::job::Job;
use reqwest::{RequestBuilder, Response, StatusCode, header};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use url::Url;

use super::{Api, Failure, FailureKind, jobs::new_id};
use crate::bigquery::names::TableId;

/// All of the file that is in memory at once. It must be a multiple of 256 KiB.
const CHUNK: u64 = 16 << 20;
const TIME_FOR_A_CHUNK: Duration = Duration::from_secs(600);

enum Progress {
    /// BigQuery has this many bytes, which may be fewer than were sent.
    Stored(u64),
    Started(Box<Job>),
}

impl Api {
    /// Loads `file` into `table`, which must exist and be empty.
    pub(in crate::bigquery) async fn load(&self, table: &TableId, file: File) -> Result<(), Failure> {
        let id = new_id("stage");
        let job = json!({
            "jobReference": self.job_reference(Some(&id)),
            "configuration": {
                "labels": self.labels("stage"),
                "load": {
                    "destinationTable": table.reference(),
                    "sourceFormat": "PARQUET",
                    "parquetOptions": {"enableListInference": true},
                    "createDisposition": "CREATE_NEVER",
                    "writeDisposition": "WRITE_EMPTY",
                },
            },
        });
        let file = Arc::new(file);
        let mut delays = self.retry_delays();
        let reply = loop {
            let reply = self.cancel.run_until_cancelled(self.upload(&job, &file)).await;
            match (reply.ok_or_else(Failure::interrupted)?, delays.next()) {
                // The session has ended. If it ended in a job, the next one is told so.
                (Err(failure), Some(delay)) if failure.kind == FailureKind::NotFound => {
                    match self.find_job(&id).await? {
                        Some(job) => break Ok(job),
                        None => sleep(delay).await,
                    }
                }
                (reply, _) => break reply,
            }
        };
        self.await_outcome(&id, None, reply).await?.outcome
    }

    async fn upload(&self, job: &Json, file: &Arc<File>) -> Result<Job, Failure> {
        let size = file.metadata().map_err(unreadable)?.len();
        let session = self.start_upload(job, size).await?;
        let (mut stored, mut delays) = (0, self.retry_delays());
        loop {
            let chunk = read_chunk(file.clone(), stored).await?;
            let progress = match self.put(&session, stored, chunk, size).await {
                Err(failure) if matches!(failure.kind, FailureKind::NoReply | FailureKind::RateLimit) => {
                    self.with_retries(|| self.put(&session, 0, Bytes::new(), size)).await?
                }
                other => other?,
            };
            match progress {
                Progress::Started(job) => return Ok(*job),
                Progress::Stored(more) if more > stored => (stored, delays) = (more, self.retry_delays()),
                Progress::Stored(no_more) => {
                    let Some(delay) = delays.next() else {
                        return Err(Failure::new(
                            FailureKind::NoReply,
                            "the upload to BigQuery makes no progress",
                        ));
                    };
                    sleep(delay).await;
                    stored = no_more;
                }
            }
        }
    }

    async fn start_upload(&self, job: &Json, size: u64) -> Result<Url, Failure> {
        let address = self.address(&["upload"], &["projects", &self.config.project, "jobs"]);
        let reply = self.with_retries(|| self.send(self.upload_request(&address, job, size))).await?;
        let session = text_of(&reply, header::LOCATION).and_then(|location| address.join(location).ok());
        // The rows and the token are about to go there.
        session.filter(|session| session.origin() == address.origin()).ok_or_else(|| {
            Failure::new(FailureKind::Other, "BigQuery did not answer the upload with an address of its own")
        })
    }

    fn upload_request(&self, address: &Url, job: &Json, size: u64) -> RequestBuilder {
        self.http
            .post(address.clone())
            .query(&[("uploadType", "resumable")])
            .header("X-Upload-Content-Type", "application/octet-stream")
            .header("X-Upload-Content-Length", size)
            .json(job)
    }

    /// Sends the `chunk` that starts at `offset`. An empty one only asks how far the upload has come.
    async fn put(&self, session: &Url, offset: u64, chunk: Bytes, size: u64) -> Result<Progress, Failure> {
        let range = match chunk.len() as u64 {
            0 => format!("bytes */{size}"),
            length => format!("bytes {offset}-{}/{size}", offset + length - 1),
        };
        let request = self
            .http
            .put(session.clone())
            .timeout(TIME_FOR_A_CHUNK)
            .header(header::CONTENT_RANGE, range)
            .header(header::CONTENT_LENGTH, chunk.len())
            .body(chunk);
        let reply = self.send(request).await?;
        if reply.status() != StatusCode::PERMANENT_REDIRECT {
            return Ok(Progress::Started(reply.json().await?));
        }
        let last = text_of(&reply, header::RANGE).and_then(|range| range.rsplit('-').next()?.parse().ok());
        Ok(Progress::Stored(last.map_or(0, |last: u64| last.saturating_add(1))))
    }
}

fn text_of(reply: &Response, name: header::HeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

async fn read_chunk(file: Arc<File>, offset: u64) -> Result<Bytes, Failure> {
    let reading = tokio::task::spawn_blocking(move || read_chunk_blocking(&file, offset));
    reading.await.map_err(unreadable)?.map_err(unreadable)
}

fn read_chunk_blocking(mut file: &File, offset: u64) -> std::io::Result<Bytes> {
    let mut chunk = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(CHUNK).read_to_end(&mut chunk)?;
    Ok(chunk.into())
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Failure {
    Failure::new(FailureKind::Other, format!("cannot read the batch's temporary file: {error}"))
        .caused_by(error)
}
