//! Finds the header, and with it the delimiter.
//!
//! Exports often have a title above it, so the header is the first line that names the columns which
//! every row must have. A line that lacks one is never taken for it.

use std::cmp::Reverse;

use mergeline_core::{
    Error, Result,
    data::same_name,
    quoted,
    spec::{Format, suggest},
};

use super::syntax::{Split, Splitter};
use crate::{
    blocks::{MAY_BE_UTF16, TextReader, line_ends_of},
    cells::Cells,
    input::choose_format,
    limits::{MAX_COLUMNS, MIB, check_columns},
    names::Names,
    options::parse_delimiter,
    scan::Scan,
};

/// The header is among this many lines that are not blank, and ends within this many bytes.
const SEARCHED_LINES: usize = 100;
const SEARCHED_BYTES: usize = MIB;
const USUAL_DELIMITERS: &[u8] = b",;\t|";

pub(super) struct Header {
    pub(super) delimiter: u8,
    /// One name for each field up to the last that has one. Other fields have an empty name.
    pub(super) names: Vec<String>,
    pub(super) index: Names,
    /// How many fields it has, with those that a spreadsheet added at its end.
    pub(super) fields: usize,
    pub(super) raw: String,
}

/// A line as some delimiter splits it.
struct Candidate {
    start: usize,
    end: usize,
    delimiter: u8,
    names: Vec<String>,
    fields: usize,
    /// How many of the request's header names it has.
    matches: usize,
    has_stray_quote: bool,
}

impl Header {
    /// Moves `text` past the header.
    pub(super) fn read(text: &mut TextReader, scan: &Scan) -> Result<Self> {
        let declared = read_separator_line(text)?;
        let delimiters = match scan.options.delimiter.or(declared) {
            Some(delimiter) => vec![delimiter],
            None if scan.format == Format::Tsv => b"\t,;|".to_vec(),
            None if scan.options.notation.decimal_comma => b";,\t|".to_vec(),
            None => USUAL_DELIMITERS.to_vec(),
        };
        let head = text.peek(SEARCHED_BYTES)?;
        let Some(found) = search(head, &delimiters, &scan.request.header_names) else {
            return Err(scan.input.refuse(match head.len() {
                0 if scan.options.skip_lines > 0 => "there is no header after `source.skip_lines`",
                0 => "the file is empty: it has not even a header",
                SEARCHED_BYTES.. => "no header ends within the limit of 1 MiB",
                _ if head.contains('"') => "the header has a quote that never closes",
                _ => "the file is blank: it has not even a header",
            }));
        };
        text.advance(found.start);
        let line = text.advance(found.end - found.start);
        let place = format!("{}:{}", scan.input.name, line.first_line);
        found.check(&line.text, &scan.request.header_names).map_err(|error| error.at(&place))?;
        let index = index_of(&found.names).map_err(|error| error.at(&place))?;
        Ok(Self {
            delimiter: found.delimiter,
            names: found.names,
            index,
            fields: found.fields,
            raw: line.text,
        })
    }
}

/// Moves past a first line such as `sep=;`, with which Excel declares the delimiter.
fn read_separator_line(text: &mut TextReader) -> Result<Option<u8>> {
    let head = text.peek(16)?;
    let end = line_ends_of(head.as_bytes()).next().unwrap_or(0);
    let line = head[..end].trim_end_matches(['\r', '\n']).trim_matches('"');
    let delimiter = line.strip_prefix("sep=").and_then(parse_delimiter);
    if delimiter.is_some() {
        text.advance(end);
    }
    Ok(delimiter)
}

fn index_of(names: &[String]) -> Result<Names> {
    let mut index = Names::default();
    for (at, name) in names.iter().enumerate() {
        if !name.is_empty() && !index.insert(name, at) {
            return Err(Error::refused(format!("the header names {} twice", quoted(name)))
                .with_hint("rename one of them; if this line is not the header, set `source.skip_lines`"));
        }
    }
    Ok(index)
}

fn has_name(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| same_name(name, wanted))
}

/// The first line that has all of `wanted`. Failing that, the one most like a header, which shows what
/// is missing.
fn search(head: &str, delimiters: &[u8], wanted: &[String]) -> Option<Candidate> {
    // Each line is tried by itself, so a stray quote in a title hides nothing.
    let starts = [0].into_iter().chain(line_ends_of(head.as_bytes()));
    let lines = starts.filter_map(|start| {
        let readings =
            delimiters.iter().filter_map(|&delimiter| Candidate::new(head, start, delimiter, wanted));
        let best = readings
            .min_by_key(|reading| Reverse((reading.matches, !reading.has_stray_quote, reading.fields)))?;
        (!best.names.is_empty()).then_some(best)
    });
    let mut fallback: Option<Candidate> = None;
    for line in lines.take(SEARCHED_LINES) {
        if line.matches == wanted.len() {
            return Some(line);
        }
        if fallback.as_ref().is_none_or(|best| line.likeness() > best.likeness()) {
            fallback = Some(line);
        }
    }
    fallback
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

    /// The greater, the more the line is like a header.
    fn likeness(&self) -> (usize, bool) {
        (self.matches, self.names.len() > 1)
    }

    /// Refuses this line, whose text is `raw`, unless it can be a header that names all of `wanted`.
    fn check(&self, raw: &str, wanted: &[String]) -> Result<()> {
        if raw.contains('\0') {
            return Err(Error::refused("the header has NUL bytes").with_hint(MAY_BE_UTF16));
        }
        if raw.starts_with("{\"") && raw.ends_with('}') {
            return Err(Error::refused("this is JSON, not a CSV header").with_hint(choose_format("jsonl")));
        }
        if self.has_stray_quote {
            return Err(Error::refused("text follows a closing quote in the header").with_hint(
                "check `source.delimiter`, and double any quote inside a quoted name; if this line is not \
                 the header, set `source.skip_lines`",
            ));
        }
        check_columns(self.names.len())?;
        // Even with no rows below it, such a line may be a row itself, or a failed export's apology.
        let Some(name) = wanted.iter().find(|name| !has_name(&self.names, name)) else { return Ok(()) };
        let advice = suggest(name, self.names.iter().filter(|name| !name.is_empty()));
        let hint = match search(raw, USUAL_DELIMITERS, wanted).filter(|other| other.matches == wanted.len()) {
            Some(other) => format!("set `source.delimiter: {:?}`", char::from(other.delimiter).to_string()),
            None => {
                "every file needs a header that names the key or, with no key, the partition column".into()
            }
        };
        Err(Error::refused(format!("there is no column {}; {advice}", quoted(name))).with_hint(hint))
    }
}
