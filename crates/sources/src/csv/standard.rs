//! The grammar of RFC 4180, with any delimiter and any line break.
//!
//! CSV libraries copy every field and forgive broken quotes. This borrows fields, and reports such quotes.

use std::array;

use memchr::memchr;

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
    /// Whether text follows the closing quote of a field.
    pub(super) has_stray_quote: bool,
}

/// The offset of a quote that opens a field and never closes it.
pub(super) struct Unclosed(pub(super) usize);

/// Splits the records of one text.
pub(super) struct Splitter<'a> {
    text: &'a str,
    delimiter: u8,
    /// A bit for each of the 64 bytes from `window` on that may end a field. Most fields are so short
    /// that a search for each would cost more to start than to run.
    stops: u64,
    window: usize,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8, start: usize) -> Self {
        Self { text, delimiter, stops: stops(&text.as_bytes()[start..], delimiter), window: start }
    }

    /// Splits the record at `start`, which is past the last one, and adds up to `keep` fields to `cells`.
    #[inline(always)]
    pub(super) fn split(&mut self, start: usize, keep: usize, cells: &mut Cells) -> Result<Split, Unclosed> {
        let bytes = self.text.as_bytes();
        let mut record = Split { end: start, fields: 0, has_stray_quote: false };
        let mut at = start;
        loop {
            let cell = if bytes.get(at) == Some(&b'"') {
                self.quoted(at, &mut record, cells)?
            } else {
                record.end = self.field_end(at);
                Cell::new(at..record.end)
            };
            if record.fields < keep {
                cells.all.push(cell);
            }
            record.fields += 1;
            if bytes.get(record.end) != Some(&self.delimiter) {
                return Ok(record);
            }
            at = record.end + 1;
        }
    }

    #[inline(always)]
    fn quoted(&mut self, opening: usize, record: &mut Split, cells: &mut Cells) -> Result<Cell, Unclosed> {
        let bytes = self.text.as_bytes();
        let (closing, has_doubled) = closing_quote(bytes, opening).ok_or(Unclosed(opening))?;
        record.end = self.field_end(closing + 1);
        if !bytes[closing + 1..record.end].trim_ascii().is_empty() {
            // What seems to close it opens a field of a later record, and all between would be swallowed.
            if line_end(&bytes[..=closing], opening).is_some() {
                return Err(Unclosed(opening));
            }
            record.has_stray_quote = true;
        }
        let inner = opening + 1..closing;
        Ok(if has_doubled { cells.rewrite(|out| undouble(&self.text[inner], out)) } else { Cell::new(inner) })
    }

    #[inline(always)]
    fn field_end(&mut self, mut from: usize) -> usize {
        loop {
            if from - self.window >= 64 {
                (self.window, self.stops) = (from, stops(&self.text.as_bytes()[from..], self.delimiter));
            }
            match self.stops >> (from - self.window) {
                0 => from = self.window + 64,
                ahead => return from + ahead.trailing_zeros() as usize,
            }
        }
    }
}

/// Marks the delimiters and line breaks among the first 64 bytes of `text`, and its end. The compiler
/// turns the comparisons into vector instructions.
#[inline]
fn stops(text: &[u8], delimiter: u8) -> u64 {
    let window: [u8; 64] = match text.first_chunk() {
        Some(window) => *window,
        None => array::from_fn(|at| text.get(at).copied().unwrap_or(b'\n')),
    };
    let mut flags = [0; 64];
    for (flag, byte) in flags.iter_mut().zip(window) {
        *flag = u8::from((byte == delimiter) | (byte == b'\n') | (byte == b'\r'));
    }
    // The product gathers the lowest bit of each of eight bytes in its highest byte.
    flags.as_chunks().0.iter().rev().fold(0, |stops, eight| {
        stops << 8 | u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

fn undouble(quoted: &str, out: &mut String) {
    // Quotes come in pairs here, so every other piece is the nothing between the two of a pair.
    for (at, piece) in quoted.split('"').enumerate() {
        out.push_str(if at % 2 == 0 { piece } else { "\"" });
    }
}
