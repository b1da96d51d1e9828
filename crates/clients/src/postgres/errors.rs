//! The server's errors, classified by SQLSTATE, so that the runner knows whether a repeat can help.

use std::error::Error as _;

use mergeline_core::{Error, ErrorKind};
use tokio_postgres::error::DbError;

const PASSWORD_HINT: &str = "give the password in `password`, the URL, PGPASSWORD or ~/.pgpass; \
    the first of these counts";

pub fn classify(error: tokio_postgres::Error) -> Error {
    let (kind, message, hint) = match error.as_db_error() {
        Some(server) => {
            let detail = server.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
            (kind_of(server), format!("{}{detail}", server.message()), hint_for(server))
        }
        None => {
            let is_lost =
                error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
            let hint = cause.contains("password missing").then_some(PASSWORD_HINT);
            (if is_lost { ErrorKind::Unknown } else { ErrorKind::Fatal }, format!("{error}{cause}"), hint)
        }
    };
    let classified = Error::new(kind, format!("PostgreSQL: {message}"));
    hint.into_iter().fold(classified, Error::with_hint).caused_by(error)
}

fn kind_of(error: &DbError) -> ErrorKind {
    let code = error.code().code();
    match (code.get(..2).unwrap_or_default(), code) {
        // A serialisation failure, a deadlock, or a lock that timed out.
        (_, "40001" | "40P01" | "55P03") => ErrorKind::Retry,
        // The connection broke or timed out, or the server is stopping, starting or full.
        ("08", _) | (_, "25P03" | "53300") => ErrorKind::Unknown,
        _ if code.starts_with("57P") => ErrorKind::Unknown,
        // A bad value, a constraint, a check option, a row or key that is too large, or a trigger's refusal.
        ("22" | "23" | "44", _) | (_, "54000" | "P0001") => ErrorKind::Refused,
        // Row-level security refuses a new row, with the code of a missing privilege.
        _ if error.routine() == Some("ExecWithCheckOptions") => ErrorKind::Refused,
        _ => ErrorKind::Fatal,
    }
}

fn hint_for(error: &DbError) -> Option<&str> {
    if error.code().code() == "28P01" { Some(PASSWORD_HINT) } else { error.hint() }
}
