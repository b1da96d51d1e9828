//! The lines near the top of a file, each split as if it were the header.

use std::cmp::Reverse;

use mergeline_core::source::Mapping;

use super::{
    dialect::Dialect,
    syntax::{Split, Splitter},
};
use crate::{
    blocks::line_ends_of,
    cells::Cells,
    limits::{MAX_COLUMNS, MIB},
    names::Names,
};

/// The header is among this many lines that are not blank, and ends within this many bytes.
const SEARCHED_LINES: usize = 100;
pub(super) const SEARCHED_BYTES: usize = MIB;

/// A line as some delimiter splits it.
pub(super) struct Candidate {
    pub start: usize,
    pub end: usize,
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub fields: usize,
    /// How many of the wanted names it has.
    pub matches: usize,
    pub has_stray_quote: bool,
}

/// The top of a file, and the ways in which it may be written, the likeliest first.
pub(super) struct Head<'a> {
    pub text: &'a str,
    pub dialects: Vec<Dialect>,
    /// Whether a space after every delimiter of a line says that the dialect has one.
    pub may_be_spaced: bool,
    pub mapping: &'a Mapping,
}

impl Head<'_> {
    /// The lines that are neither blank nor comments, each split in the dialect that suits it best.
    pub(super) fn candidates(&self, wanted: &[String]) -> impl Iterator<Item = Candidate> {
        // Each line is tried by itself, so a stray quote in a title hides nothing.
        let starts = [0].into_iter().chain(line_ends_of(self.text.as_bytes()));
        let lines = starts.filter_map(move |start| {
            let readings = self.dialects.iter().filter_map(|dialect| self.candidate(start, dialect, wanted));
            let best = readings
                .min_by_key(|reading| Reverse((reading.matches, !reading.has_stray_quote, reading.fields)))?;
            (!best.names.is_empty()).then_some(best)
        });
        lines.take(SEARCHED_LINES)
    }

    fn candidate(&self, start: usize, dialect: &Dialect, wanted: &[String]) -> Option<Candidate> {
        let rest = &self.text[start..];
        if dialect.skips_line(rest.as_bytes()) {
            return None;
        }
        let mut dialect = dialect.clone();
        dialect.is_spaced |= self.may_be_spaced && has_spaces_after(dialect.delimiter, rest);
        let mut cells = Cells::new(self.text, 0);
        // A spreadsheet may pad the header to its full width, which is above the limit on columns.
        let record =
            Splitter::new(self.text, &dialect, start).split(start, 2 * MAX_COLUMNS, &mut cells).ok()?;
        if record.end == self.text.len() && self.text.len() >= SEARCHED_BYTES {
            return None;
        }
        let mut names: Vec<String> =
            cells.column(0, 1).map(|name| name.unwrap_or_default().trim().to_owned()).collect();
        if record.fields == names.len() {
            while names.pop_if(|name| name.is_empty()).is_some() {}
        }
        let matches = wanted.len() - missing(&names, wanted, self.mapping).len();
        let Split { end, fields, has_stray_quote } = record;
        Some(Candidate { start, end, dialect, names, fields, matches, has_stray_quote })
    }
}

/// Whether the first line of `text` has a space after each `delimiter` that a name follows, and the next agrees.
fn has_spaces_after(delimiter: u8, text: &str) -> bool {
    let mut lines = text.split(['\n', '\r']).filter(|line| !line.is_empty()).map(|line| {
        let later = line.split(char::from(delimiter)).skip(1).filter(|field| !field.trim().is_empty());
        later.map(|field| field.starts_with(' ')).collect::<Vec<bool>>()
    });
    lines.next().is_some_and(|names| !names.is_empty() && !names.contains(&false))
        // A row may have the delimiter inside quotes too.
        && lines.next().is_none_or(|values| values.is_empty() || values.contains(&true))
}

/// Those of `wanted` that `names` lacks.
pub(super) fn missing<'a>(names: &[String], wanted: &'a [String], mapping: &Mapping) -> Vec<&'a String> {
    let names = Names::of_file(names.iter().map(String::as_str), mapping);
    wanted.iter().filter(|wanted| !names.gives(wanted, mapping)).collect()
}
