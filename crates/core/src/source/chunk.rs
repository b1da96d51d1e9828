//! What a reader delivers: consecutive records, each of which is either a row or a bad row.

use std::collections::BTreeMap;

use arrow_array::{BooleanArray, RecordBatch, cast::AsArray};
use arrow_select::filter::{filter, filter_record_batch};

use crate::{Error, Result};

/// Consecutive records of one file.
#[non_exhaustive]
pub struct Chunk {
    /// The file's place in [`Source::names`](super::Source::names).
    pub file: usize,
    /// The records that could be read, in the [schema](crate::data::arrow_schema) of the request's columns.
    pub rows: RecordBatch,
    /// The others, in order.
    pub bad: Vec<BadRow>,
    /// The requested columns that the file's header or schema lacks. They are NULL in `rows`.
    pub absent: Vec<String>,
    /// For a column that [may be unchanged](super::FoundColumn::may_be_unchanged), the rows in which it is: the
    /// source has no value, since it is the one that the key had before. They are NULL in `rows`.
    pub unchanged: Vec<(String, BooleanArray)>,
    /// What the user should know of the file, each with its line if it has one. A run gives each text once.
    pub warnings: Vec<(Option<u64>, String)>,
    /// Finds the record behind a row of `rows`. It is only called for rows that turn out to be bad.
    pub origin: Box<dyn Fn(usize) -> Record + Send>,
}

impl Chunk {
    /// A chunk with no bad row and no absent column.
    pub fn new(file: usize, rows: RecordBatch, origin: impl Fn(usize) -> Record + Send + 'static) -> Self {
        let (bad, absent, unchanged, warnings) = Default::default();
        Self { file, rows, bad, absent, unchanged, warnings, origin: Box::new(origin) }
    }

    /// Which rows leave the column `name` unchanged, if it says so of any.
    pub(crate) fn unchanged_in(&self, name: &str) -> Option<&BooleanArray> {
        self.unchanged.iter().find(|(column, _)| column == name).map(|(_, flags)| flags)
    }

    /// Moves the rows at these places in `rows` among the bad ones.
    pub fn set_aside(mut self, bad: BTreeMap<usize, BadRow>) -> Result<Self> {
        if bad.is_empty() {
            return Ok(self);
        }
        let places = 0..self.rows.num_rows();
        let good: Vec<usize> = places.clone().filter(|row| !bad.contains_key(row)).collect();
        let is_good: BooleanArray = places.map(|row| Some(!bad.contains_key(&row))).collect();
        self.rows = filter_record_batch(&self.rows, &is_good).map_err(Error::from_cause)?;
        for (_, flags) in &mut self.unchanged {
            *flags = filter(flags, &is_good).map_err(Error::from_cause)?.as_boolean().clone();
        }
        self.bad.extend(bad.into_values());
        self.bad.sort_by_key(|row| row.record.line);
        let origin = self.origin;
        Ok(Self { origin: Box::new(move |row| origin(good[row])), ..self })
    }
}

/// A record as its file has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The line on which it starts or, in a file without lines, its number. Both count from 1.
    pub line: u64,
    /// Its text, from which it can be mended and loaded again. JSON, for a binary format.
    pub raw: String,
    /// Whether the source has taken out of `raw` what the request's mapping [hides](super::Mapping::hides).
    /// If not, the runner takes it out of a JSON object, and withholds any other text.
    pub is_redacted: bool,
}

impl Record {
    /// The record `raw` at `line`.
    pub fn new(line: u64, raw: impl Into<String>) -> Self {
        Self { line, raw: raw.into(), is_redacted: false }
    }
}

/// A record that cannot be loaded.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// The record.
    pub record: Record,
    /// What is wrong, with the column and the [quoted](crate::quoted) value. The runner adds file and line.
    pub reason: String,
    /// The option or the change that would mend it, where one is known.
    pub hint: Option<String>,
    /// The requested column whose value could not be read, if that is what is wrong.
    pub column: Option<String>,
}

impl BadRow {
    /// A record that is bad for `reason`.
    pub fn new(record: Record, reason: impl Into<String>, hint: Option<String>) -> Self {
        Self { record, reason: reason.into(), hint, column: None }
    }
}
