//! The connection to one bucket, and what its failures mean.
//!
//! A server's refusal may quote the request with its credentials. So only its status and its code are passed
//! on, and it is not kept as a cause.

use std::{env, fmt, panic::RefUnwindSafe, time::Duration};

use mergeline_core::{Error, Result};
use object_store::{
    BackoffConfig, ClientOptions, HeaderValue, ObjectStore, RetryConfig, RetryError, list::PaginatedListStore,
};
use reqwest::Url;

use crate::remote::network::{SILENCE, USER_AGENT, causes, root_cause};

pub(in crate::remote) struct Bucket {
    /// Such as `s3://name`.
    pub(super) url: String,
    pub(super) lister: Box<dyn PaginatedListStore>,
    pub(super) reader: Box<dyn ObjectStore>,
    /// The hint for a request that is denied.
    pub(super) if_denied: &'static str,
    /// The hint for one that does not reach the bucket.
    pub(super) if_unreachable: &'static str,
}

// It is only ever read, so a panic cannot leave it half changed.
impl RefUnwindSafe for Bucket {}

/// A store's own form shows its settings.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

impl Bucket {
    /// The error for a failure to `act`, such as `list`, on `key`.
    pub(super) fn failure(&self, act: &str, key: &str, error: &object_store::Error) -> Error {
        let what = format!("cannot {act} {}/{key}", self.url);
        if let Some(of_credentials) = causes(error).find_map(|cause| cause.downcast_ref::<Error>()) {
            return Error::fatal(format!("{what}: {}", of_credentials.message()))
                .with_hint(of_credentials.hint().unwrap_or(self.if_denied));
        }
        let hint = match (error, status(error)) {
            (object_store::Error::InvalidPath { source }, _) => {
                return Error::refused(format!("{what}: {}", source.to_string().escape_debug())).with_hint(
                    "rename that object, since a key may not hold `//`, a control character, or a folder `.` or `..`",
                );
            }
            (_, Some(400..=403)) => self.if_denied,
            (_, Some(404)) => "check the name of the bucket",
            (_, Some(408 | 429 | 500..)) => "try again later",
            _ => self.if_unreachable,
        };
        Error::fatal(format!("{what}: {}", reason(error))).with_hint(hint)
    }
}

/// What became of the request, if it failed before its body began.
pub(super) fn request_error(error: &object_store::Error) -> Option<&RetryError> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub(super) fn status(error: &object_store::Error) -> Option<u16> {
    Some(request_error(error)?.status()?.as_u16())
}

/// Why a request failed, without any secret.
pub(super) fn reason(error: &object_store::Error) -> String {
    let Some((status, body)) = request_error(error).and_then(|error| Some((error.status()?, error.body())))
    else {
        return root_cause(error);
    };
    match body.and_then(|body| body.split_once("<Code>")?.1.split_once("</Code>")) {
        Some((code, _)) => format!("the server answered {status} ({code})"),
        None => format!("the server answered {status}"),
    }
}

/// By default a request has 30 seconds, body included, which a large object would use up.
pub(super) fn client_options(endpoint: Option<&Url>) -> ClientOptions {
    ClientOptions::new()
        .with_user_agent(HeaderValue::from_static(USER_AGENT))
        .with_timeout_disabled()
        .with_read_timeout(SILENCE)
        .with_allow_http(endpoint.is_some_and(|url| url.scheme() == "http"))
}

/// The time for retries counts from a transfer's start, so only their number may limit a long one.
pub(super) fn retries() -> RetryConfig {
    // With the library's own pauses, all retries can be over in two seconds.
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(200), base: 3.0, ..BackoffConfig::default() };
    RetryConfig { backoff, retry_timeout: Duration::MAX, ..RetryConfig::default() }
}

/// An environment variable, unless it is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The server's address that the setting `name` gives as `text`.
pub(super) fn endpoint(name: &str, text: &str) -> Result<Url> {
    Url::parse(text).ok().filter(is_plain_address).ok_or_else(|| {
        Error::usage(format!("{name} is not a plain http or https address"))
            .with_hint("write it as http://127.0.0.1:9000, with no user, password or query")
    })
}

fn is_plain_address(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
}
