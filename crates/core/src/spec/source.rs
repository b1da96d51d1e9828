//! `source:` in a pipeline.

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::Deserialize;

use super::forms::{Names, names, zone};

/// The types of source whose options are the fields of [`SourceSpec`], and which `type` need not name.
pub(super) const FILES: &str = "files";
pub(crate) const QUERY: &str = "query";

/// The keys that the runner heeds, whichever plugin reads the rows.
pub(super) const COMMON_KEYS: [&str; 2] = ["on_bad_row", "max_bad_rows"];

/// Where a batch comes from: files, or a table or query inside the sink.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SourceSpec {
    /// A file or a glob, from the pipeline's folder. All matches, in name order, are one batch.
    pub path: Option<String>,
    /// A table or view in the sink, in place of `path`.
    pub table: Option<String>,
    /// A query in the sink's own SQL, in place of `path`. It is evaluated once.
    pub sql: Option<String>,
    /// The files' format. By default their extension decides, and standard input is CSV.
    pub format: Option<Format>,
    /// The character between fields. By default a comma, semicolon or tab, as the header has it.
    pub delimiter: Option<String>,
    /// The text encoding, such as `shift_jis` or `windows-1252`. By default UTF-8, or what a BOM says.
    pub encoding: Option<String>,
    /// How many lines to skip before looking for the header.
    pub skip_lines: u64,
    /// The CSV fields that mean NULL. By default only the empty one.
    #[serde(deserialize_with = "names")]
    #[schemars(with = "Names")]
    pub null_if: Vec<String>,
    /// The zone of timestamps that name none, such as `Asia/Tokyo`. By default UTC.
    #[serde(deserialize_with = "zone")]
    #[schemars(with = "Option<String>")]
    pub timezone: Option<Tz>,
    /// How dates are written if the year is not first, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// `,` if numbers are written as `12,50`.
    pub decimal_separator: Option<char>,
    /// What a row that does not fit does. By default it fails the batch.
    pub on_bad_row: OnBadRow,
    /// With `quarantine`, the most bad rows that a batch may have. By default any number.
    pub max_bad_rows: Option<u64>,
    /// Skips the files that earlier runs loaded.
    pub only_new_files: bool,
}

impl SourceSpec {
    /// The type of source that these keys mean.
    pub(super) fn implied_type(&self) -> &'static str {
        if self.table.is_some() || self.sql.is_some() { QUERY } else { FILES }
    }
}

impl Default for SourceSpec {
    fn default() -> Self {
        Self {
            path: None,
            table: None,
            sql: None,
            format: None,
            delimiter: None,
            encoding: None,
            skip_lines: 0,
            null_if: vec![String::new()],
            timezone: None,
            date_format: None,
            decimal_separator: None,
            on_bad_row: OnBadRow::Fail,
            max_bad_rows: None,
            only_new_files: false,
        }
    }
}

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// Separated values.
    Csv,
    /// Tab-separated values.
    Tsv,
    /// One JSON object a line.
    #[serde(alias = "ndjson")]
    Jsonl,
    /// Apache Parquet.
    Parquet,
}

/// What a bad row does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnBadRow {
    /// The batch is refused.
    Fail,
    /// The row goes to `<table>__rejects`, and the rest is applied.
    Quarantine,
}
