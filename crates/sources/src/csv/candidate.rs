//! The lines near the top of a file, each split as if it were the header.

use std::cmp::Reverse;

use mergeline_core::data::same_name;

use super::syntax::{Split, Splitter};
use crate::{
    blocks::line_ends_of,
    cells::Cells,
    limits::{MAX_COLUMNS, MIB},
};

/// The header is among this many lines that are not blank, and ends within this many bytes.
const SEARCHED_LINES: usize = 100;
pub(super) const SEARCHED_BYTES: usize = MIB;

/// A line as some delimiter splits it.
pub(super) struct Candidate {
    pub start: usize,
    pub end: usize,
    pub delimiter: u8,
    pub names: Vec<String>,
    pub fields: usize,
    /// How many of the wanted names it has.
    pub matches: usize,
    pub has_stray_quote: bool,
}

/// The lines of `head` that are not blank, each split by the delimiter that suits it best.
pub(super) fn candidates(
    head: &str,
    delimiters: &[u8],
    wanted: &[String],
) -> impl Iterator<Item = Candidate> {
    // Each line is tried by itself, so a stray quote in a title hides nothing.
    let starts = [0].into_iter().chain(line_ends_of(head.as_bytes()));
    let lines = starts.filter_map(move |start| {
        let readings =
            delimiters.iter().filter_map(|&delimiter| Candidate::new(head, start, delimiter, wanted));
        let best = readings
            .min_by_key(|reading| Reverse((reading.matches, !reading.has_stray_quote, reading.fields)))?;
        (!best.names.is_empty()).then_some(best)
    });
    lines.take(SEARCHED_LINES)
}

pub(super) fn has_name(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| same_name(name, wanted))
}

impl Candidate {
    fn new(head: &str, start: usize, delimiter: u8, wanted: &[String]) -> Option<Self> {
        let mut cells = Cells::new(head, 0);
        // A spreadsheet may pad the header to its full width, which is above the limit on columns.
        let record = Splitter::new(head, delimiter, start).split(start, 2 * MAX_COLUMNS, &mut cells).ok()?;
        if record.end == head.len() && head.len() >= SEARCHED_BYTES {
            return None;
        }
        let mut names: Vec<String> =
            cells.column(0, 1).flatten().map(|name| name.trim().to_owned()).collect();
        if record.fields == names.len() {
            while names.pop_if(|name| name.is_empty()).is_some() {}
        }
        let matches = wanted.iter().filter(|wanted| has_name(&names, wanted)).count();
        let Split { end, fields, has_stray_quote } = record;
        Some(Self { start, end, delimiter, names, fields, matches, has_stray_quote })
    }
}
