//! The grammar of any [`Dialect`], a byte at a time. [`standard`](super::standard) is the same for the usual one.

use std::ops::Range;

use mergeline_core::spec::Escape;

use super::{
    dialect::Dialect,
    standard::{Split, Unclosed},
};
use crate::{
    blocks::line_end,
    cells::{Cell, Cells},
};

/// Where one field is.
pub(super) struct Field {
    /// Without its quotes.
    value: Range<usize>,
    is_quoted: bool,
    /// Where the delimiter or line break after it is.
    pub(super) end: usize,
}

/// The field that starts at `start`, which is that of its record if it `is_first`.
pub(super) fn field(
    text: &[u8],
    mut start: usize,
    is_first: bool,
    dialect: &Dialect,
) -> Result<Field, Unclosed> {
    if dialect.is_spaced && !is_first {
        let spaces = text[start..].iter().take_while(|&&byte| byte == b' ').count();
        // Any number of them may come before a quote. Elsewhere, all but the first are text.
        start += if text.get(start + spaces).copied() == dialect.quote { spaces } else { spaces.min(1) };
    }
    let field_end = |from| {
        let is_end = |rest: &[u8]| rest[0] == dialect.delimiter || dialect.breaks_line(rest);
        find_unescaped(text, from, dialect.has_backslashes(), is_end).unwrap_or(text.len())
    };
    let Some(quote) = dialect.quote.filter(|quote| text.get(start) == Some(quote)) else {
        let end = field_end(start);
        return Ok(Field { value: start..end, is_quoted: false, end });
    };
    let mut from = start + 1;
    let closing = loop {
        let found = find_unescaped(text, from, dialect.escape.is_some(), |rest| rest[0] == quote)
            .ok_or(Unclosed(start))?;
        if text.get(found + 1) != Some(&quote) {
            break found;
        }
        from = found + 2;
    };
    Ok(Field { value: start + 1..closing, is_quoted: true, end: field_end(closing + 1) })
}

/// The first place from `at` on where the rest of `text` `is_wanted`.
fn find_unescaped(
    text: &[u8],
    mut at: usize,
    has_escapes: bool,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Option<usize> {
    loop {
        match *text.get(at)? {
            b'\\' if has_escapes => at += 2,
            _ if is_wanted(&text[at..]) => return Some(at),
            _ => at += 1,
        }
    }
}

/// Splits the record at `start`, and adds up to `keep` fields to `cells`.
pub(super) fn split(
    text: &str,
    start: usize,
    keep: usize,
    dialect: &Dialect,
    cells: &mut Cells,
) -> Result<Split, Unclosed> {
    let (bytes, mut at) = (text.as_bytes(), start);
    let mut record = Split { end: start, fields: 0, has_stray_quote: false };
    loop {
        let field = field(bytes, at, record.fields == 0, dialect)?;
        if field.is_quoted && !bytes[field.value.end + 1..field.end].trim_ascii().is_empty() {
            // What seems to close it opens a field of a later record, and all between would be swallowed.
            if line_end(&bytes[..=field.value.end], at).is_some() {
                return Err(Unclosed(at));
            }
            record.has_stray_quote = true;
        }
        if record.fields < keep {
            let cell = cell(text, &field, dialect, cells);
            cells.all.push(cell);
        }
        (record.fields, record.end, at) = (record.fields + 1, field.end, field.end + 1);
        if bytes.get(field.end) != Some(&dialect.delimiter) {
            return Ok(record);
        }
    }
}

fn cell(text: &str, field: &Field, dialect: &Dialect, cells: &mut Cells) -> Cell {
    let value = &text[field.value.clone()];
    let quote = dialect.quote.filter(|_| field.is_quoted).map(char::from);
    let escape = dialect.escape.filter(|_| field.is_quoted || dialect.has_backslashes());
    match value {
        "\\N" if dialect.has_backslashes() && !field.is_quoted => Cell::NULL,
        _ if quote.into_iter().chain(escape.and(Some('\\'))).any(|mark| value.contains(mark)) => {
            cells.rewrite(|out| unescape(value, quote, escape, out))
        }
        _ => Cell::new(field.value.clone()),
    }
}

fn unescape(value: &str, quote: Option<char>, escape: Option<Escape>, out: &mut String) {
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        if c != '\\' || escape.is_none() {
            out.extend(if Some(c) == quote { chars.next() } else { Some(c) });
            continue;
        }
        match chars.next() {
            Some(mark) if mark == '\\' || Some(mark) == quote => out.push(mark),
            Some(other) if escape == Some(Escape::BackslashInQuotes) => out.extend([c, other]),
            Some('n') => out.push('\n'),
            Some('r') => out.push('\r'),
            Some('t') => out.push('\t'),
            Some('b') => out.push('\u{8}'),
            Some('f') => out.push('\u{c}'),
            Some('v') => out.push('\u{b}'),
            Some('0') => out.push('\0'),
            Some('Z') => out.push('\u{1a}'),
            Some(mark) if !mark.is_alphanumeric() => out.push(mark),
            // No writer escapes any other letter, so that backslash is text.
            other => out.extend([c].into_iter().chain(other)),
        }
    }
}

/// The offset after the first line break at or after `from` that ends a record.
pub(super) fn record_end(text: &[u8], from: usize, dialect: &Dialect) -> Option<usize> {
    let mut start = 0;
    loop {
        let mut end = start;
        if !dialect.skips_line(&text[start..]) {
            end = field(text, start, true, dialect).ok()?.end;
            while text.get(end) == Some(&dialect.delimiter) {
                end = field(text, end + 1, false, dialect).ok()?.end;
            }
        }
        start = line_end(text, end)?;
        if start > from {
            return Some(start);
        }
    }
}
