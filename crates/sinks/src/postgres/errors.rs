//! The server's errors, classified by SQLSTATE, so that the runner knows whether a repeat can help.

use std::error::Error as _;

use mergeline_core::{Error, ErrorKind};
use tokio_postgres::error::DbError;

use crate::hints::GENERATED_COLUMN;

const PASSWORD_HINT: &str = "give the password in the sink's `password`, its URL, PGPASSWORD or ~/.pgpass; \
    the first of these counts";

pub(super) fn classify(error: tokio_postgres::Error) -> Error {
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
        _ => ErrorKind::Fatal,
    }
}

fn hint_for(error: &DbError) -> Option<&str> {
    Some(match error.code().code() {
        "28P01" => PASSWORD_HINT,
        "3F000" => "create the schema first, and name it in `target.table` unless it is on the search_path",
        "42501" => {
            "a load needs TEMPORARY on the database, USAGE and CREATE on the schema, SELECT on what it reads, \
             and to own the target's tables"
        }
        "42701" if error.message().ends_with("already exists") => GENERATED_COLUMN,
        "53100" => "nothing was written; free some space on the server",
        _ => return error.hint(),
    })
}
