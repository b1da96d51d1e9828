//! Finds the header, and with it the delimiter.
//!
//! Exports often have a title above it, so the header is the first line that names the columns which
//! every row must have. A line that lacks one is never taken for it. Where there are none, [`title`] decides.

use mergeline_core::{
    Error, Result, quoted,
    spec::{Format, suggest},
};

use super::{
    candidate::{Candidate, SEARCHED_BYTES, candidates, has_name},
    title,
};
use crate::{
    blocks::{MAY_BE_UTF16, TextReader, line_ends_of},
    input::choose_format,
    limits::check_columns,
    names::Names,
    options::parse_delimiter,
    scan::Scan,
};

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
        let found = match &scan.request.header_names[..] {
            [] => title::line_below(head, &delimiters, scan)?,
            wanted => search(head, &delimiters, wanted),
        };
        let Some(found) = found else {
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

/// The first line that has all of `wanted`. Failing that, the one most like a header, which shows what
/// is missing.
fn search(head: &str, delimiters: &[u8], wanted: &[String]) -> Option<Candidate> {
    let mut fallback: Option<Candidate> = None;
    for line in candidates(head, delimiters, wanted) {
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
                "every file needs a header that names the key or, with no key, the partition column and `replace_by`".into()
            }
        };
        Err(Error::refused(format!("there is no column {}; {advice}", quoted(name))).with_hint(hint))
    }
}
