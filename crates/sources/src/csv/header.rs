//! Finds the header, and with it the dialect.
//!
//! Exports often have a title above it, so the header is the first line that names the columns which
//! every row must have. A line that lacks one is never taken for it. Where there are none, [`title`] decides.

use mergeline_core::{
    Error, Result,
    data::ColumnType,
    quoted,
    spec::{Format, suggest},
};

use super::{
    candidate::{Candidate, Head, SEARCHED_BYTES, missing},
    dialect::{Dialect, parse_delimiter},
    headless,
    reading::Reading,
    title,
};
use crate::{
    blocks::{MAY_BE_UTF16, TextReader, line_ends_of},
    hive,
    input::choose_format,
    known::Known,
    limits::check_columns,
    names::Names,
    scan::Scan,
};

const USUAL_DELIMITERS: &[u8] = b",;\t|";
const NAME_THE_COLUMNS: &str = "if the file has no header, list its columns under `source.header`";

pub(crate) struct Header {
    pub(super) dialect: Dialect,
    /// One name for each field up to the last that has one. Other fields have an empty name.
    pub(super) names: Vec<String>,
    pub(super) index: Names,
    /// How many fields it has, with those that a spreadsheet added at its end.
    pub(super) fields: usize,
    pub(super) raw: String,
    /// The line on which the rows start.
    pub(crate) next_line: u64,
    pub(super) warning: Option<String>,
}

impl Header {
    /// Moves `text` past the header, if the file has one.
    pub(super) fn read(text: &mut TextReader, reading: &Reading, scan: &Scan) -> Result<Self> {
        let given = reading.csv.delimiter.or(read_separator_line(text)?);
        let usual: &[u8] = match scan.format {
            Format::Tsv => b"\t,;|",
            _ if scan.options.notation.numbers.decimal_comma => b";,\t|",
            _ => USUAL_DELIMITERS,
        };
        let delimiters =
            given.map_or_else(|| usual.iter().map(|&byte| (byte, false)).collect(), |given| vec![given]);
        let top = text.peek(SEARCHED_BYTES)?;
        let head = Head {
            text: top,
            dialects: delimiters.into_iter().map(|delimiter| reading.csv.dialect(delimiter, top)).collect(),
            may_be_spaced: given.is_none(),
            mapping: &scan.request.mapping,
        };
        let found = match (&reading.csv.header, scan.header_names) {
            (Some(names), _) => {
                Some(headless::header(names, &head, scan).map_err(|error| error.at(&scan.input.name))?)
            }
            (None, []) => title::line_below(&head, scan)?,
            (None, wanted) => search(&head, wanted),
        };
        let found = found.ok_or_else(|| no_header(head.text, scan))?;
        text.advance(found.start);
        let line = text.advance(found.end - found.start);
        if reading.csv.header.is_none() {
            let line_break = line_ends_of(text.peek(2)?.as_bytes()).next();
            text.advance(line_break.unwrap_or(0));
        }
        let place = format!("{}:{}", scan.input.name, line.first_line);
        found.check(&line.text, scan).map_err(|error| error.at(&place))?;
        Ok(Self {
            index: index_of(&found.names, scan).map_err(|error| error.at(&place))?,
            warning: found.warning(given.is_none(), scan),
            dialect: found.dialect,
            names: found.names,
            fields: found.fields,
            raw: line.text,
            next_line: text.line(),
        })
    }
}

fn no_header(head: &str, scan: &Scan) -> Error {
    scan.input.refuse(match head.len() {
        0 if scan.options.skip_footer > 0 => "there is no header before `source.skip_footer`",
        0 if scan.options.skip_lines > 0 => "there is no header after `source.skip_lines`",
        0 => "the file is empty: it has not even a header",
        SEARCHED_BYTES.. => "no header ends within the limit of 1 MiB",
        _ if scan.options.csv.comment.is_some() => "the file has no header that is not a comment",
        _ if head.contains('"') => "the header has a quote that never closes",
        _ => "the file is blank: it has not even a header",
    })
}

/// Moves past a first line such as `sep=;`, with which Excel declares the delimiter.
fn read_separator_line(text: &mut TextReader) -> Result<Option<(u8, bool)>> {
    let head = text.peek(16)?;
    let end = line_ends_of(head.as_bytes()).next().unwrap_or(0);
    let line = head[..end].trim_end_matches(['\r', '\n']).trim_matches('"');
    let delimiter = line.strip_prefix("sep=").and_then(parse_delimiter);
    if delimiter.is_some() {
        text.advance(end);
    }
    Ok(delimiter)
}

fn index_of(names: &[String], scan: &Scan) -> Result<Names> {
    let mut index = Names::default();
    for (at, name) in names.iter().enumerate() {
        if !name.is_empty() && !index.insert(name, at) {
            return Err(Error::refused(format!("the header names {} twice", scan.quoted(name))).with_hint(
                "rename one of them, or list all names under `source.header` and skip this line; \
                 if this line is not the header, set `source.skip_lines`",
            ));
        }
    }
    Ok(index)
}

/// The first line that has all of `wanted`. Failing that, the one most like a header, which shows what
/// is missing.
fn search(head: &Head, wanted: &[String]) -> Option<Candidate> {
    let mut fallback: Option<Candidate> = None;
    for line in head.candidates(wanted) {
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

    /// Refuses this line, whose text is `raw`, unless it can be the header.
    fn check(&self, raw: &str, scan: &Scan) -> Result<()> {
        if raw.contains('\0') {
            return Err(Error::refused("the header has NUL bytes").with_hint(MAY_BE_UTF16));
        }
        if (raw.starts_with("{\"") && raw.ends_with('}')) || raw.starts_with("[{\"") {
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
        match missing(&self.names, scan.header_names, &scan.request.mapping).first() {
            Some(name) => Err(self.lacks(name, raw, scan)),
            None => Ok(()),
        }
    }

    fn lacks(&self, name: &str, raw: &str, scan: &Scan) -> Error {
        let (wanted, mapping) = (scan.header_names, &scan.request.mapping);
        let dialects =
            USUAL_DELIMITERS.iter().map(|&delimiter| Dialect { delimiter, ..self.dialect.clone() });
        let other =
            search(&Head { text: raw, dialects: dialects.collect(), may_be_spaced: false, mapping }, wanted);
        let hint = match other.filter(|other| other.matches == wanted.len()) {
            Some(other) => format!("set `source.delimiter: {:?}`", char::from(other.dialect.delimiter).to_string()),
            None => hive::hint_for(name, scan).unwrap_or_else(|| format!(
                "every file needs a header that names the key or, with no key, the partition column and `replace_by`; \
                 `source.rename` gives a column another name; {NAME_THE_COLUMNS}"
            )),
        };
        // If the line is a row, its names are values.
        let names = self.names.iter().filter(|name| !name.is_empty());
        let advice =
            if mapping.hides_anything() { String::new() } else { format!("; {}", suggest(name, names)) };
        Error::refused(format!("there is no column {}{advice}", quoted(name))).with_hint(hint)
    }

    /// What may have been guessed wrongly. The space after the delimiter is a guess if that `is_guessed`.
    fn warning(&self, is_guessed: bool, scan: &Scan) -> Option<String> {
        let request = scan.request;
        if request.stored.is_empty() {
            let is_by_shape = scan.header_names.is_empty() && scan.options.csv.header.is_none();
            let value = self.names.iter().find(|name| is_by_shape && title::is_value(name, scan))?;
            return Some(format!(
                "the header has {}, which looks like a value; {NAME_THE_COLUMNS}",
                scan.quoted(value)
            ));
        }
        // A key that was stored with its space would now be another key.
        let known = Known::new(request);
        let texts: Vec<String> = self
            .names
            .iter()
            .skip(1)
            .filter(|name| known.ty(name) == Some(&ColumnType::String))
            .cloned()
            .collect();
        let has_text_key = missing(&texts, &request.key, &request.mapping).len() < request.key.len();
        let delimiter = char::from(self.dialect.delimiter);
        (is_guessed && self.dialect.is_spaced && has_text_key).then(|| format!(
            "the space after each delimiter is no part of a key; say so with `source.delimiter: {:?}` or, if stored keys start with it, {:?}",
            format!("{delimiter} "),
            delimiter.to_string()
        ))
    }
}
