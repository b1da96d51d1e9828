//! Records and their fields, by whichever grammar serves the dialect.

pub(super) use super::standard::{Split, Unclosed};
use super::{dialect::Dialect, general, standard};
use crate::cells::Cells;

/// The offset after the first line break at or after `from` that ends a record.
pub(super) fn record_end(text: &[u8], from: usize, dialect: &Dialect) -> Option<usize> {
    match dialect.is_standard() {
        true => standard::record_end(text, from, dialect.delimiter),
        false => general::record_end(text, from, dialect),
    }
}

/// Splits the records of one text.
pub(super) enum Splitter<'a> {
    Standard(standard::Splitter<'a>),
    General(&'a str, &'a Dialect),
}

impl<'a> Splitter<'a> {
    pub(super) fn new(text: &'a str, dialect: &'a Dialect, start: usize) -> Self {
        match dialect.is_standard() {
            true => Self::Standard(standard::Splitter::new(text, dialect.delimiter, start)),
            false => Self::General(text, dialect),
        }
    }

    /// Splits the record at `start`, which is past the last one, and adds up to `keep` fields to `cells`.
    #[inline(always)]
    pub(super) fn split(&mut self, start: usize, keep: usize, cells: &mut Cells) -> Result<Split, Unclosed> {
        match self {
            Self::Standard(splitter) => splitter.split(start, keep, cells),
            Self::General(text, dialect) => general::split(text, start, keep, dialect, cells),
        }
    }
}

/// Whether `record` has only separators and spaces, and perhaps empty pairs of `quote`.
pub(super) fn is_blank(record: &str, delimiter: u8, quote: Option<u8>) -> bool {
    let is_empty = |field: &str| {
        matches!(field.trim_ascii().as_bytes(), [] | [_, _])
            && field.trim_ascii().bytes().all(|byte| Some(byte) == quote)
    };
    record.bytes().all(|byte| byte == delimiter || Some(byte) == quote || byte.is_ascii_whitespace())
        && record.split(char::from(delimiter)).all(is_empty)
}
