//! BigQuery's REST API, with every call repeated until it is answered.
//!
//! Jobs and datasets go through `gcp-bigquery-client`. Uploads, results, tables and cancelling are plain
//! HTTP, because the library lacks them or its models drop what is needed here.

mod auth;
mod failure;
mod jobs;
mod results;
mod tables;
mod upload;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
pub(super) use failure::{Failure, FailureKind, STALE};
use gcp_bigquery_client::{Client, client_builder::ClientBuilder, model::dataset::Dataset};
pub(super) use jobs::QueryJob;
use mergeline_core::{
    CancellationToken, Error, Result, quoted,
    sink::{AccessTokens, SinkContext, Usage},
};
use reqwest::{Method, RequestBuilder, Response, redirect};
use serde::de::DeserializeOwned;
pub(super) use tables::TableInfo;
use tokio::time::sleep;
use url::Url;

use self::auth::Tokens;
use super::config::Config;

const SERVICE: &str = "https://bigquery.googleapis.com";
/// How long a call is repeated. After that the runner's policy takes over.
const RETRY_PERIOD: Duration = Duration::from_secs(30);
/// The same where someone is waiting to hear: for the first call, and for each one after Ctrl-C.
const SHORT_RETRY_PERIOD: Duration = Duration::from_secs(4);

/// A connection to one project and location. Clones share their [`Usage`].
#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    http: reqwest::Client,
    tokens: Tokens,
    root: Url,
    config: Arc<Config>,
    location: String,
    has_dataset: bool,
    retry_period: Duration,
    cancel: CancellationToken,
    usage: Arc<Mutex<Usage>>,
}

/// With two providers linked in, rustls panics unless one was chosen. An earlier choice stands.
#[allow(deprecated, reason = "ring lacks post-quantum algorithms, but the client library links it anyway")]
fn install_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

impl Api {
    pub(super) async fn connect(config: Arc<Config>, context: &SinkContext) -> Result<Self> {
        install_tls();
        let tokens = Tokens::new(&config, &context.folder)?;
        let quota_header = context.cancel.run_until_cancelled(tokens.quota_header()).await;
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("mergeline/", env!("CARGO_PKG_VERSION")))
            .default_headers(quota_header.ok_or_else(Error::interrupted)??)
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(120))
            // To an upload, 308 means "go on".
            .redirect(redirect::Policy::none());
        let root = match config.endpoint()? {
            Some(endpoint) => {
                http = http.no_proxy();
                endpoint
            }
            None => Url::parse(SERVICE).map_err(Error::from_cause)?,
        };
        let http = http
            .build()
            .map_err(|error| Error::fatal(format!("cannot set up HTTPS: {error}")).caused_by(error))?;
        let client = ClientBuilder::new()
            .with_client(http.clone())
            .with_v2_base_url(format!("{}/bigquery/v2", root.as_str().trim_end_matches('/')))
            .build_from_authenticator(Arc::new(tokens.clone()))
            .await
            .map_err(Error::from_cause)?;
        let mut api = Self {
            client,
            http,
            tokens,
            root,
            location: config.location.clone().unwrap_or_else(|| "US".into()),
            config,
            has_dataset: false,
            retry_period: SHORT_RETRY_PERIOD,
            cancel: context.cancel.clone(),
            usage: Arc::default(),
        };
        api.find_dataset().await?;
        Ok(Self { retry_period: RETRY_PERIOD, ..api })
    }

    pub(super) fn shared_tokens(&self) -> Option<Arc<dyn AccessTokens>> {
        self.tokens.shared()
    }

    /// Outside the US and the EU a job cannot be found without its location, which the dataset knows.
    async fn find_dataset(&mut self) -> Result<()> {
        let Config { project, dataset, location: wanted, .. } = &*self.config;
        let found = self.with_retries(|| self.client.dataset().get(project, dataset)).await;
        let found = match or_missing(found) {
            Err(failure) if failure.kind == FailureKind::NoReply => {
                // The runner would try again for half an hour, with someone waiting for a first sign of life.
                let hint = failure.hint().unwrap_or("try again later");
                return Err(Error::fatal(&failure).with_hint(hint).caused_by(failure));
            }
            other => other?,
        };
        self.has_dataset = found.is_some();
        let Some(actual) = found.and_then(|dataset| dataset.location) else { return Ok(()) };
        if let Some(wanted) = wanted.as_ref().filter(|wanted| !wanted.eq_ignore_ascii_case(&actual)) {
            let message = format!("the dataset `{dataset}` is in {actual}, not in {}", quoted(wanted));
            return Err(Error::usage(message).with_hint("correct the sink's `location`, or leave it out"));
        }
        self.location = actual;
        Ok(())
    }

    pub(super) async fn create_dataset_if_missing(&mut self) -> Result<()> {
        if self.has_dataset {
            return Ok(());
        }
        let Config { project, dataset, .. } = &*self.config;
        tracing::info!("creating the dataset {project}.{dataset} in {}", self.location);
        let new = Dataset::new(project, dataset).location(&self.location);
        match self.with_retries(|| self.client.dataset().create(new.clone())).await {
            Err(failure) if failure.kind != FailureKind::Duplicate => Err(failure.into()),
            _ => self.find_dataset().await,
        }
    }

    /// The same connection, for finding out what happened and for cleaning up, even after Ctrl-C.
    pub(super) fn uninterrupted(&self) -> Self {
        let retry_period = if self.cancel.is_cancelled() { SHORT_RETRY_PERIOD } else { self.retry_period };
        Self { cancel: CancellationToken::new(), retry_period, ..self.clone() }
    }

    pub(super) fn stop_if_interrupted(&self) -> Result<(), Failure> {
        if self.cancel.is_cancelled() { Err(Failure::interrupted()) } else { Ok(()) }
    }

    pub(super) fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a call, which must bear repeating, until it is answered or the retry period is over.
    async fn with_retries<T, E, F>(&self, call: impl Fn() -> F) -> Result<T, Failure>
    where
        E: Into<Failure>,
        F: Future<Output = Result<T, E>>,
    {
        let attempts = async {
            let mut delays = self.retry_delays();
            loop {
                // The library asks for a token too, but cannot say why there is none.
                let failure = match self.tokens.get().await {
                    Ok(_) => match call().await {
                        Ok(reply) => return Ok(reply),
                        Err(error) => error.into(),
                    },
                    Err(failure) => failure,
                };
                match delays.next() {
                    Some(delay) if matches!(failure.kind, FailureKind::NoReply | FailureKind::RateLimit) => {
                        tracing::debug!("repeating a call in {delay:.1?}: {failure}");
                        sleep(delay).await;
                    }
                    _ => return Err(failure),
                }
            }
        };
        let abandoned = async {
            self.cancel.cancelled().await;
            sleep(SHORT_RETRY_PERIOD).await;
        };
        tokio::select! {
            reply = attempts => reply,
            () = abandoned => Err(Failure::interrupted()),
        }
    }

    pub(super) fn retry_delays(&self) -> impl Iterator<Item = Duration> + use<> {
        ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(5))
            .with_total_delay(Some(self.retry_period))
            .without_max_times()
            .with_jitter()
            .build()
    }

    /// The address of `path` under `prefix`. No segment can escape into the rest of it.
    fn address(&self, prefix: &[&str], path: &[&str]) -> Url {
        let mut url = self.root.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(prefix).extend(["bigquery", "v2"]).extend(path);
        }
        url
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.address(&[], path))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let reply = request.bearer_auth(self.tokens.get().await?).send().await?;
        match reply.status().as_u16() {
            200..300 | 308 => Ok(reply),
            status => Err(Failure::of_reply(status, &reply.bytes().await?)),
        }
    }

    async fn fetch<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T, Failure> {
        self.with_retries(|| async { Ok::<T, Failure>(self.send(request()).await?.json().await?) }).await
    }
}

fn or_missing<T>(reply: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match reply {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
