//! The grammar of RFC 4180, with any delimiter and any line break.
//!
//! CSV libraries copy every field and forgive broken quotes. This borrows fields, and reports such quotes.

use memchr::{memchr, memchr3};

use crate::{
    blocks::line_end,
    cells::{Cell, Cells},
};

/// The offset after the first line break at or after `from` that is outside quotes.
///
/// It hops from quote to quote, so cutting a file into blocks costs little beside splitting them.
pub(super) fn record_end(text: &[u8], from: usize, delimiter: u8) -> Option<usize> {
    let (mut at, mut end) = (0, line_end(text, from)?);
    while let Some(found) = memchr(b'"', &text[at..end]) {
        let quote = at + found;
        let opens = quote == 0 || [delimiter, b'\n', b'\r'].contains(&text[quote - 1]);
        at = if opens { closing_quote(text, quote)?.0 + 1 } else { quote + 1 };
        if at >= end {
            end = line_end(text, at)?;
        }
    }
    Some(end)
}

/// The quote that closes the one at `opening`, and whether there are doubled ones between them.
fn closing_quote(text: &[u8], opening: usize) -> Option<(usize, bool)> {
    let mut at = opening + 1;
    loop {
        let quote = at + memchr(b'"', &text[at..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some((quote, at > opening + 1));
        }
        at = quote + 2;
    }
}

/// A record that was split into fields.
pub(super) struct Split {
    /// Where its line break starts.
    pub(super) end: usize,
    pub(super) fields: usize,
    /// Whether it has only separators and spaces.
    pub(super) is_blank: bool,
    /// Whether text follows the closing quote of a field.
    pub(super) has_stray_quote: bool,
}

/// The offset of a quote that opens a field and never closes it.
pub(super) struct Unclosed(pub(super) usize);

/// Splits the record at `start`, and adds up to `keep` of its fields to `cells`.
#[inline]
pub(super) fn split(
    text: &str,
    start: usize,
    delimiter: u8,
    keep: usize,
    cells: &mut Cells,
) -> Result<Split, Unclosed> {
    let bytes = text.as_bytes();
    let mut record = Split { end: start, fields: 0, is_blank: true, has_stray_quote: false };
    let mut at = start;
    loop {
        let cell = if bytes.get(at) == Some(&b'"') {
            let (closing, has_doubled) = closing_quote(bytes, at).ok_or(Unclosed(at))?;
            let inner = at + 1..closing;
            record.end = field_end(bytes, closing + 1, delimiter);
            if !bytes[closing + 1..record.end].trim_ascii().is_empty() {
                // What seems to close it opens a field of a later record, and all between would be swallowed.
                if line_end(&bytes[..=closing], at).is_some() {
                    return Err(Unclosed(at));
                }
                record.has_stray_quote = true;
            }
            if has_doubled { cells.rewrite(|out| undouble(&text[inner], out)) } else { Cell::new(inner) }
        } else {
            record.end = field_end(bytes, at, delimiter);
            Cell::new(at..record.end)
        };
        if record.is_blank && !cell.is_empty() {
            record.is_blank =
                cells.get(cell).is_none_or(|field| field.bytes().all(|byte| byte.is_ascii_whitespace()));
        }
        if record.fields < keep {
            cells.all.push(cell);
        }
        record.fields += 1;
        if bytes.get(record.end) != Some(&delimiter) {
            record.is_blank &= !record.has_stray_quote;
            return Ok(record);
        }
        at = record.end + 1;
    }
}

#[inline]
fn field_end(text: &[u8], from: usize, delimiter: u8) -> usize {
    memchr3(delimiter, b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}

fn undouble(quoted: &str, out: &mut String) {
    // Quotes come in pairs here, so every other piece is the nothing between the two of a pair.
    for (at, piece) in quoted.split('"').enumerate() {
        out.push_str(if at % 2 == 0 { piece } else { "\"" });
    }
}
