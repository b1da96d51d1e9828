//! SQLite's errors, with what to do about them.

use std::path::Path;

use mergeline_core::Error;
use rusqlite::ErrorCode;

use crate::hints::GENERATED_COLUMN;

/// `error`, which came from the database at `path`.
pub(super) fn classify(path: &Path, error: rusqlite::Error) -> Error {
    // The library would append the whole statement.
    let text = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    let (about_file, about_sql) = (format!("{}: {text}", path.display()), format!("SQLite: {text}"));
    let classified = match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => {
            Error::refused(about_sql).with_hint("mend the row, or change the table's own constraint")
        }
        Some(ErrorCode::TypeMismatch | ErrorCode::TooBig) => Error::refused(about_sql),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Error::fatal(about_file).with_hint(
            "nothing was written; check for free space beside the database and in the temporary folder (SQLITE_TMPDIR)",
        ),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            Error::fatal(about_file).with_hint("the path must name a file, and both it and its folder must be writable")
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Error::fatal(about_file)
            .with_hint("the file is damaged or is no SQLite database; restore it from a backup, or choose another"),
        _ if text.starts_with("duplicate column name") => Error::fatal(about_sql).with_hint(GENERATED_COLUMN),
        _ => Error::fatal(about_sql),
    };
    classified.caused_by(error)
}
