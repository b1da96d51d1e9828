//! A block's records as rows as wide as the header. A record of another width is bad, and never padded.

use std::ops::Range;

use mergeline_core::{Result, quoted};

use super::{
    header::Header,
    syntax::{Split, Splitter, Unclosed, is_blank},
};
use crate::{
    blocks::Block,
    cells::{Cell, Cells},
    chunk::Faults,
    misfit::Fault,
    notation::{NullWords, trim},
    scan::Scan,
};

/// A malformed record is a row of NULLs, with a fault. A blank one is no row.
pub(super) struct Table<'a> {
    cells: Cells<'a>,
    width: usize,
    null_if: &'a NullWords,
    pub(super) records: Vec<Range<usize>>,
    pub(super) faults: Faults,
}

impl<'a> Table<'a> {
    pub(super) fn new(block: &'a Block, header: &Header, scan: &Scan<'a>) -> Result<Self> {
        let (text, width) = (block.text.as_str(), header.names.len());
        let unnamed: Vec<usize> = (0..width).filter(|&at| header.names[at].is_empty()).collect();

        let mut table = Self {
            cells: Cells::new(text, (block.lines + 1) * width),
            width,
            null_if: &scan.options.null_if,
            records: Vec::with_capacity(block.lines + 1),
            faults: Faults::new(),
        };
        let (mut splitter, mut start) = (Splitter::new(text, header.delimiter, 0), 0);
        while let Some(first) = text.as_bytes().get(start) {
            if matches!(first, b'\n' | b'\r') {
                start += 1;
                continue;
            }
            let row = table.cells.all.len();
            let record = splitter.split(start, header.fields, &mut table.cells).map_err(|Unclosed(at)| {
                let error = scan.input.refuse_line(block.line_at(at), "a quote opens here and never closes");
                error.with_hint("the file may be cut short; a quote inside a quoted field must be doubled")
            })?;
            let raw = &text[start..record.end];
            if is_blank(raw, header.delimiter) {
                table.cells.all.truncate(row);
            } else {
                if let Some(fault) = table.fault(&record, raw, header, &unnamed) {
                    table.faults.insert(table.records.len(), fault);
                    table.cells.all.truncate(row);
                }
                table.cells.all.resize(row + width, Cell::NULL);
                table.records.push(start..record.end);
            }
            start = record.end + 1;
        }
        Ok(table)
    }

    /// What is wrong with the record that was split last.
    fn fault(&self, record: &Split, raw: &str, header: &Header, unnamed: &[usize]) -> Option<Fault> {
        if record.has_stray_quote {
            let fault = Fault::new("text follows the closing quote of a field");
            return Some(fault.with_hint("a quote inside a quoted field must be doubled"));
        }
        if !(self.width..=header.fields).contains(&record.fields) {
            let expected = if record.fields < self.width { self.width } else { header.fields };
            let plural = if record.fields == 1 { "" } else { "s" };
            let reason =
                format!("the row has {} field{plural}, but the header has {expected}", record.fields);
            return Some(Fault::new(reason).with_hint(if record.fields < expected {
                "look for a line break outside quotes, a footer, or a file that is cut short"
            } else {
                "quote values that hold the delimiter, or check `source.delimiter` and `source.skip_lines`"
            }));
        }
        if self.width > 1 && raw.strip_prefix('\u{feff}').unwrap_or(raw) == header.raw {
            return Some(Fault::new("the row repeats the header").with_hint("load joined files one by one"));
        }
        let row = &self.cells.all[self.records.len() * self.width..];
        unnamed.iter().copied().chain(self.width..row.len()).find_map(|at| {
            let value = self.cells.get(row[at]).filter(|value| !value.trim().is_empty())?;
            let reason = format!("field {} holds {}, but the header gives it no name", at + 1, quoted(value));
            Some(Fault::new(reason).with_hint("name it in the header, or export the file without its index"))
        })
    }

    /// The fields at place `at`, but for those that mean NULL. Only in text do spaces around them count.
    pub(super) fn column(&self, at: usize, is_text: bool) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.cells.column(at, self.width).map(move |field| {
            field.filter(|field| {
                !self.null_if.contains(field) && (is_text || !self.null_if.contains(trim(field)))
            })
        })
    }
}
