//! Why a call or a job failed, and what that means for the runner.

use gcp_bigquery_client::{error::BQError, model::error_proto::ErrorProto};
use mergeline_core::{Error, ErrorKind};
use serde_json::Value as Json;

use super::auth::SIGN_IN;

/// What a script raises when it finds that a rival has outdated it.
pub(in crate::bigquery) const STALE: &str = "Mergeline: another run has changed the target";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::bigquery) enum Cause {
    /// A call got no usable reply, and may have taken effect.
    NoReply,
    /// Nobody could tell what became of a job.
    Unsettled,
    /// Too much was asked at once.
    RateLimit,
    /// Another writer was in the way.
    Conflict,
    /// The job died inside BigQuery.
    Backend,
    Stale,
    Duplicate,
    NotFound,
    /// The job was cancelled by someone else, or ran out of time.
    Stopped,
    /// The user interrupted the run.
    Interrupted,
    /// Repeating would not help.
    Other,
}

/// The message comes first: conflicts and the full queue share their reasons with mistakes in SQL.
/// Scripts add text on both sides of it.
const BY_MESSAGE: &[(&str, Cause, &str)] = &[
    (STALE, Cause::Stale, ""),
    ("Could not serialize access", Cause::Conflict, OTHER_WRITERS),
    ("aborted due to concurrent update", Cause::Conflict, OTHER_WRITERS),
    ("Too many DML statements outstanding", Cause::Conflict, OTHER_WRITERS),
    ("has been queued for too long", Cause::Other, OTHER_WRITERS),
    ("Concurrent jobs in the same session", Cause::Other, "a session runs one job at a time"),
    ("xceeded rate limits", Cause::RateLimit, FEWER_BATCHES),
    (
        "rows in the streaming buffer",
        Cause::Other,
        "stop streaming into the table, and wait up to 90 minutes",
    ),
    ("must match at most one source row", Cause::Other, "the strategy's plan gives a key more than once"),
    ("can be used for partition elimination", Cause::Other, "add a filter on the partition column"),
    ("exceeded limit for bytes billed", Cause::Other, "nothing was billed; raise `maximum_bytes_billed`"),
    ("query is too complex", Cause::Other, "simplify `source.sql`, or load fewer partitions at a time"),
    ("Too many partitions", Cause::Other, "work on fewer partitions at a time, or make them longer"),
    ("not allowed in the free tier", Cause::Other, "enable billing, or set `dml: false` on the sink"),
    ("was not found in location", Cause::NotFound, "check the name, and that all datasets share a location"),
];

const BY_REASON: &[(&[&str], Cause, &str)] = &[
    (&["rateLimitExceeded", "jobRateLimitExceeded"], Cause::RateLimit, FEWER_BATCHES),
    (&["backendError", "internalError", "jobBackendError", "jobInternalError"], Cause::Backend, ""),
    (&["quotaExceeded"], Cause::Other, "daily quotas refill slowly: wait, and load fewer, larger batches"),
    (&["bytesBilledLimitExceeded"], Cause::Other, "nothing was billed; raise `maximum_bytes_billed`"),
    (
        &["accessDenied"],
        Cause::Other,
        "grant BigQuery Job User on the project, and Data Editor on the dataset",
    ),
    (&["authError"], Cause::Other, SIGN_IN),
    (&["duplicate"], Cause::Duplicate, ""),
    (&["notFound"], Cause::NotFound, ""),
    (&["stopped", "timeout"], Cause::Stopped, ""),
];

const OTHER_WRITERS: &str = "other jobs keep changing the table; see the project's job history";
const FEWER_BATCHES: &str = "load fewer, larger batches";

#[derive(Debug, Clone)]
pub(in crate::bigquery) struct Failure {
    pub cause: Cause,
    message: String,
    hint: &'static str,
}

impl Failure {
    pub(super) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), hint: "" }
    }

    pub(super) fn interrupted() -> Self {
        Self::new(Cause::Interrupted, "interrupted")
    }

    fn classified(reason: &str, message: &str) -> Self {
        let by_message = BY_MESSAGE.iter().find(|rule| message.contains(rule.0)).map(|rule| (rule.1, rule.2));
        let by_reason = BY_REASON.iter().find(|rule| rule.0.contains(&reason)).map(|rule| (rule.1, rule.2));
        let (cause, hint) = by_message.or(by_reason).unwrap_or((Cause::Other, ""));
        // Messages quote the user's names and values.
        let printable: String = message.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self { cause, message: format!("BigQuery: {printable}"), hint }
    }

    pub(super) fn of_job(id: &str, error: &ErrorProto) -> Self {
        let [reason, message] = [&error.reason, &error.message].map(|text| text.as_deref().unwrap_or(""));
        Self::classified(reason, &format!("{message} (job {id})"))
    }

    /// For an HTTP error. A proxy or a front end may have sent it, so the body need not be JSON.
    pub(super) fn of_reply(status: u16, body: &[u8]) -> Self {
        let json: Json = serde_json::from_slice(body).unwrap_or_default();
        let reason = json["error"]["errors"][0]["reason"].as_str().unwrap_or_default();
        let fallback = format!("the reply was HTTP {status}");
        Self::of_status(status.into(), reason, json["error"]["message"].as_str().unwrap_or(&fallback))
    }

    fn of_status(status: i64, reason: &str, message: &str) -> Self {
        let failure = Self::classified(reason, message);
        let is_unexplained = failure.cause == Cause::Other && failure.hint.is_empty();
        match status {
            500.. if is_unexplained || failure.cause == Cause::Backend => {
                Self { cause: Cause::NoReply, ..failure }
            }
            408 if is_unexplained => Self { cause: Cause::NoReply, ..failure },
            429 if is_unexplained => Self { cause: Cause::RateLimit, ..failure },
            404 | 410 if is_unexplained => Self { cause: Cause::NotFound, ..failure },
            401 => Self { hint: SIGN_IN, ..failure },
            _ => failure,
        }
    }

    pub(super) fn of_sign_in(error: &dyn std::error::Error, is_transient: bool) -> Self {
        let cause = if is_transient { Cause::NoReply } else { Cause::Other };
        Self { cause, message: format!("cannot sign in to Google: {}", chain(error)), hint: SIGN_IN }
    }

    /// Says that this failure leaves the outcome of the job `id` open.
    pub(super) fn unsettling(self, id: &str) -> Self {
        let message = format!("cannot tell what became of job {id}: {}", self.message);
        Self { cause: Cause::Unsettled, message, ..self }
    }
}

fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The address of an upload is as good as a token.
        let message = format!("no usable reply from BigQuery: {}", chain(&error.without_url()));
        Self { cause: Cause::NoReply, message, hint: "check the network, and `endpoint` if it is set" }
    }
}

impl From<BQError> for Failure {
    fn from(error: BQError) -> Self {
        match error {
            BQError::ResponseError { error: reply } => {
                let details = reply.error.errors.first().and_then(|first| first.get("reason"));
                Self::of_status(reply.error.code, details.map_or("", String::as_str), &reply.error.message)
            }
            // The library turns an error page that is not JSON into this, without its status.
            BQError::RequestError(error) => error.into(),
            other => Self::new(Cause::NoReply, format!("cannot call BigQuery: {other}")),
        }
    }
}

impl From<Failure> for Error {
    fn from(Failure { cause, message, hint }: Failure) -> Self {
        use Cause::*;
        let kind = match cause {
            Interrupted => return Self::interrupted(),
            NoReply | RateLimit | Conflict | Backend | Duplicate => ErrorKind::Retry,
            Unsettled => ErrorKind::Unknown,
            Stale => ErrorKind::Stale,
            NotFound | Stopped | Other => ErrorKind::Fatal,
        };
        let error = Self::new(kind, message);
        if hint.is_empty() { error } else { error.with_hint(hint) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_job(reason: &str, message: &str) -> Error {
        let message = Some(format!("Query error: {message} at [24:9]"));
        Failure::of_job("j", &ErrorProto { reason: Some(reason.into()), message, ..Default::default() })
            .into()
    }

    #[test]
    fn conflicts_and_limits_are_retried_under_any_reason() {
        for (reason, message) in [
            ("invalidQuery", "Could not serialize access to table t due to concurrent update"),
            ("invalidQuery", "Transaction is aborted due to concurrent update against table t."),
            ("resourcesExceeded", "Too many DML statements outstanding against table t, limit is 20."),
            ("invalidQuery", "Too many DML statements outstanding against t, limit is 20."),
            ("rateLimitExceeded", "Exceeded rate limits: too many table update operations"),
            ("jobRateLimitExceeded", "Job exceeded rate limits: Your table exceeded quota"),
            ("backendError", "Error encountered during execution."),
            ("jobInternalError", "An internal error occurred."),
            ("duplicate", "Already Exists: Table p:d.t"),
        ] {
            assert_eq!(of_job(reason, message).kind(), ErrorKind::Retry, "{message}");
        }
    }

    #[test]
    fn lasting_failures_say_what_to_do() {
        for (reason, message, hint) in [
            ("quotaExceeded", "Quota exceeded: Your table exceeded quota for imports", "refill"),
            ("badRequest", "DELETE would affect rows in the streaming buffer", "90 minutes"),
            ("invalidQuery", "UPDATE/MERGE must match at most one source row for each", "more than once"),
            ("invalidQuery", "without a filter that can be used for partition elimination", "filter"),
            ("resourcesExceeded", "too many fields accessed or query is too complex.", "simplify"),
            ("resourcesExceeded", "Concurrent jobs in the same session are not allowed.", "one job"),
            ("", "DML statement has been queued for too long", "other jobs"),
            ("notFound", "Dataset p:d was not found in location US", "location"),
            ("accessDenied", "Access Denied: Table p:d.t", "Data Editor"),
        ] {
            let error = of_job(reason, message);
            assert_eq!(error.kind(), ErrorKind::Fatal, "{message}");
            assert!(error.hint().unwrap().contains(hint), "{error}");
        }
    }

    #[test]
    fn a_server_error_on_a_call_leaves_its_outcome_open() {
        let cause = |status, body: &str| Failure::of_reply(status, body.as_bytes()).cause;
        let body = |reason| format!(r#"{{"error":{{"message":"m","errors":[{{"reason":"{reason}"}}]}}}}"#);
        assert_eq!(cause(502, "<html>Bad Gateway</html>"), Cause::NoReply);
        assert_eq!(cause(503, &body("backendError")), Cause::NoReply);
        assert_eq!(cause(400, &body("jobBackendError")), Cause::Backend);
        assert_eq!(cause(500, &body("bytesBilledLimitExceeded")), Cause::Other);
        assert_eq!(cause(429, ""), Cause::RateLimit);
    }
}
