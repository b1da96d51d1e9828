//! The server's errors, classified by SQLSTATE.

use std::error::Error as _;

use mergeline_core::{Error, ErrorKind};

pub(super) fn classify(error: &tokio_postgres::Error) -> Error {
    let Some(server) = error.as_db_error() else {
        let is_lost = error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        return Error::new(
            if is_lost { ErrorKind::Unknown } else { ErrorKind::Fatal },
            format!("PostgreSQL: {error}{cause}"),
        );
    };
    let detail = server.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
    let failure = |kind| Error::new(kind, format!("PostgreSQL: {}{detail}", server.message()));
    let hint = match server.code().code() {
        // A serialisation failure, a deadlock, or a lock that timed out.
        "40001" | "40P01" | "55P03" => return failure(ErrorKind::Retry),
        // The connection broke, or the server is stopping, starting or full.
        code if code.starts_with("08") || code.starts_with("57P") || code == "53300" => {
            return failure(ErrorKind::Unknown);
        }
        "3F000" => Some("create the schema first"),
        "42501" => Some(
            "the role needs TEMPORARY on the database, CREATE on the schema, and to own the target's tables",
        ),
        "53100" => Some("nothing was written; free some space on the server"),
        code if code.starts_with("28") => {
            Some("give the password in the sink's `password`, in its URL or in PGPASSWORD")
        }
        _ => server.hint(),
    };
    hint.into_iter().fold(failure(ErrorKind::Fatal), Error::with_hint)
}
