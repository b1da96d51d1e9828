//! The options that hold for one text of separated values, which is a file's or that of a sheet.

use mergeline_core::{source::Record, spec::Escape};

use super::dialect::{CsvOptions, Dialect};
use crate::{notation::NullWords, options::Options};

/// In a sheet's text, it stands before, between and after the reason and the hint for a cell with no value to give.
/// XML has no such character, so no other field has it.
pub(crate) const BROKEN_CELL: char = '\u{ffff}';

/// How the text of one file is to be read.
pub(crate) struct Reading {
    pub(super) csv: CsvOptions,
    pub(super) null_if: NullWords,
    /// A sheet's rows end at their last value, and may have [`BROKEN_CELL`]s.
    pub(super) is_sheet: bool,
}

impl Reading {
    pub(super) fn of_file(options: &Options) -> Self {
        Self { csv: options.csv.clone(), null_if: options.null_if.clone(), is_sheet: false }
    }

    /// For a sheet that is written out with commas and backslashes, so that each of its rows is one line.
    pub(crate) fn of_sheet(options: &Options) -> Self {
        let csv = CsvOptions {
            delimiter: Some((b',', false)),
            quote: None,
            escape: Some(Escape::Backslash),
            allows_quoted_nulls: true,
            ..options.csv.clone()
        };
        let words: Vec<String> = options.null_if.iter().chain([""]).map(String::from).collect();
        Self { csv, null_if: NullWords::new(&words), is_sheet: true }
    }

    /// Whether a line of only separators is a row. It is one of empty texts in a dump, whose NULL is `\N`.
    pub(super) fn keeps_blank_rows(&self, dialect: &Dialect) -> bool {
        dialect.has_backslashes() && !self.null_if.contains("")
    }

    /// The quote that keeps a field from being NULL, if any does.
    pub(super) fn protecting_quote(&self, dialect: &Dialect) -> Option<u8> {
        dialect.quote.filter(|_| !self.csv.allows_quoted_nulls)
    }
}

/// The `record` of a sheet's row, with only the reason in place of each [`BROKEN_CELL`].
pub(super) fn without_marks(mut record: Record) -> Record {
    let parts = record.raw.split(BROKEN_CELL).enumerate();
    record.raw = parts.filter(|(at, _)| at % 3 != 2).map(|(_, part)| part).collect();
    record
}
