//! DuckDB's errors. ADBC gives them no code, so they are classified by their words.

use arrow_schema::ArrowError;
use mergeline_core::{Error, ErrorKind};

const CONFLICTS: [&str; 2] = ["write-write conflict", "Conflict on "];
const BAD_ROWS: [&str; 4] =
    ["Constraint Error", "Conversion Error", "Out of Range Error", "constraint violation"];
const NO_MEMORY: [&str; 3] = ["Out of Memory", "failed to allocate", "failed to pin block"];
const NO_DISK: [&str; 4] =
    ["Could not write", "No space left", "Failed to create directory", "failed to offload"];

pub(super) const CHECK_THE_FOLDER: &str = "check that the database's folder is writable and has free space";

pub(super) fn classify(error: adbc_core::error::Error) -> Error {
    from_words(&error.message).caused_by(error)
}

/// For a failure while a result arrives. Arrow puts words of its own before DuckDB's.
pub(super) fn classify_late(error: ArrowError) -> Error {
    let text = error.to_string();
    from_words(text.split_once("Producer error: ").map_or(&text, |(_, words)| words)).caused_by(error)
}

fn from_words(text: &str) -> Error {
    // What follows is the statement again, or settings that a sink does not have.
    let ends = ["\n\nLINE ", "\n\nPossible solutions"].into_iter().filter_map(|start| text.find(start));
    let text = text[..ends.min().unwrap_or(text.len())].trim();
    let message = format!("DuckDB: {text}");
    // A refusal comes first, since it quotes the user's values, which may hold any of the other words.
    if BAD_ROWS.iter().any(|words| text.starts_with(words))
        || (text.starts_with("TransactionContext") && says(text, &BAD_ROWS))
    {
        Error::refused(message)
    } else if says(text, &CONFLICTS) {
        Error::new(ErrorKind::Retry, message)
    } else if says(text, &NO_DISK) {
        Error::fatal(message).with_hint(CHECK_THE_FOLDER)
    } else if says(text, &NO_MEMORY) {
        Error::fatal(message).with_hint("nothing was written; raise the sink's `memory_limit`")
    } else {
        Error::fatal(message)
    }
}

fn says(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
