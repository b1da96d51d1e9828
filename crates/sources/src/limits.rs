//! What keeps memory flat and time linear, whatever a file holds.

use mergeline_core::{Error, Result};

/// A mebibyte.
pub(crate) const MIB: usize = 1 << 20;
/// The most bytes in one record.
pub(crate) const MAX_RECORD: usize = 32 * MIB;
/// The most columns in one batch, which is also the most that a BigQuery table may have.
pub(crate) const MAX_COLUMNS: usize = 10_000;
/// How deep a JSON document may nest, which is also what BigQuery allows.
pub(crate) const MAX_JSON_DEPTH: usize = 500;
/// How many levels a Parquet schema may have. A list takes two.
pub(crate) const MAX_PARQUET_DEPTH: usize = 100;
/// About how many bytes of input make one chunk.
pub(crate) const CHUNK_BYTES: usize = MIB;

/// The most rows in a chunk of `columns`. A NULL takes room too, so input bytes alone bound nothing.
pub(crate) fn chunk_rows(columns: usize) -> usize {
    ((1 << 19) / columns.max(1)).clamp(1, 1 << 15)
}

pub(crate) fn record_too_long() -> String {
    format!("a record is longer than the limit of {} MiB", MAX_RECORD / MIB)
}

pub(crate) fn check_columns(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::refused(format!("there are more columns than the limit of {MAX_COLUMNS}")));
    }
    Ok(())
}

/// Whether the arrays and objects of `json` nest past the limit.
pub(crate) fn nests_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    json.len() > MAX_JSON_DEPTH
        && json.bytes().any(|byte| {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string => depth += 1,
                b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth > MAX_JSON_DEPTH
        })
}
