//! What keeps memory flat and time linear, whatever a file holds.

use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType},
};

/// A mebibyte.
pub(crate) const MIB: usize = 1 << 20;
/// The most bytes in one record.
pub(crate) const MAX_RECORD: usize = 32 * MIB;
/// The most columns in one batch, which is also the most that a BigQuery table may have.
pub(crate) const MAX_COLUMNS: usize = 10_000;
/// How deep a JSON document may nest, which is also what BigQuery allows.
const MAX_JSON_DEPTH: usize = 500;
/// How many levels a Parquet schema may have. A list takes two.
pub(crate) const MAX_PARQUET_DEPTH: usize = 100;
/// The most items and fields in one array or struct, each of which takes memory even if it is NULL.
pub(crate) const MAX_NESTED_VALUES: usize = 1_000_000;
/// About how many bytes of input make one chunk.
pub(crate) const CHUNK_BYTES: usize = MIB;

/// How much input makes one chunk.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ChunkSize {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl ChunkSize {
    /// For a file of `file_width` columns that is read as `columns`. A column or a field that the input
    /// leaves out takes room too, so its bytes alone bound nothing.
    pub(crate) fn new(columns: &[Column], file_width: usize) -> Self {
        let width = columns.iter().map(|column| values_in(&column.ty)).sum::<usize>().max(file_width);
        let item = columns.iter().map(|column| values_in_item(&column.ty)).max().unwrap_or(0);
        Self { rows: ((1 << 19) / width.max(1)).clamp(1, 1 << 15), bytes: CHUNK_BYTES / (item / 4).max(1) }
    }
}

/// How many values one of `ty` is made of, if each of its arrays has one item.
fn values_in(ty: &ColumnType) -> usize {
    match ty {
        ColumnType::Array(item) => 1 + values_in(item),
        ColumnType::Struct(fields) => 1 + fields.iter().map(|field| values_in(&field.ty)).sum::<usize>(),
        _ => 1,
    }
}

/// The same for the widest item of an array within `ty`.
fn values_in_item(ty: &ColumnType) -> usize {
    match ty {
        ColumnType::Array(item) => values_in(item),
        ColumnType::Struct(fields) => fields.iter().map(|field| values_in_item(&field.ty)).max().unwrap_or(0),
        _ => 0,
    }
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

/// The limit, if any, that the document `json` passes when it is read as a `ty`.
pub(crate) fn passed_by_document(json: &str, ty: &ColumnType) -> Option<String> {
    if json.len() <= MAX_JSON_DEPTH {
        return None;
    }
    let (mut open, mut items, mut in_string, mut escaped) = (Vec::new(), 0_usize, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' if open.len() == MAX_JSON_DEPTH => {
                return Some(format!("nests deeper than the limit of {MAX_JSON_DEPTH}"));
            }
            b'[' | b'{' => open.push(byte),
            b']' | b'}' => drop(open.pop()),
            b',' => items += usize::from(open.last() == Some(&b'[')),
            _ => {}
        }
    }
    (items.saturating_mul(values_in_item(ty)) >= MAX_NESTED_VALUES)
        .then(|| format!("has more items and fields than the limit of {MAX_NESTED_VALUES}"))
}
