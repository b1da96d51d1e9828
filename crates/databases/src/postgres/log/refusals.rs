//! The two ways in which reading the log comes to a halt: changes are lost, or an administrator is needed.

use std::fmt::Display;

use mergeline_core::Error;
use tokio_postgres::error::SqlState;

use crate::postgres::client::failed;

/// The log no longer has all that came after the stored position, for this `reason`.
pub(super) fn lost(reason: impl Display) -> Error {
    Error::refused(format!("changes may be lost, because {reason}"))
        .with_hint("run with --full-refresh, which replaces the target's rows with a new copy")
}

/// `error` from trying to run `statements`. If the role may not, the hint hands them to someone who may.
pub(super) fn needs_administrator(error: tokio_postgres::Error, statements: &[String]) -> Error {
    let is_forbidden = matches!(
        error.code(),
        Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION)
    );
    match is_forbidden {
        true => failed(error)
            .with_hint(format!("have an administrator run these, one at a time: {};", statements.join("; "))),
        false => failed(error),
    }
}

/// Whether `error` only says that a rival has just created the same thing.
pub(super) fn exists_already(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::DUPLICATE_OBJECT | &SqlState::UNIQUE_VIOLATION))
}
