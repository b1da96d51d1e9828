//! A block's records as rows as wide as the header. A record of another width is bad, and never padded.

use std::ops::Range;

use mergeline_core::{Result, quoted};

use super::{
    faults::{self, NO_QUOTES, SWALLOWS},
    header::Header,
    reading::{BROKEN_CELL, Reading},
    syntax::{Split, Splitter, Unclosed, is_blank},
};
use crate::{
    blocks::{Block, line_end},
    cells::{Cell, Cells},
    chunk::Faults,
    misfit::Fault,
    notation::trim,
    scan::Scan,
};

/// A malformed record is a row of NULLs, with a fault. A blank one is no row.
pub(super) struct Table<'a> {
    cells: Cells<'a>,
    width: usize,
    header: &'a Header,
    reading: &'a Reading,
    scan: &'a Scan<'a>,
    pub(super) records: Vec<Range<usize>>,
    pub(super) faults: Faults,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        block: &'a Block,
        header: &'a Header,
        reading: &'a Reading,
        scan: &'a Scan<'a>,
    ) -> Result<Self> {
        let (text, width, dialect) = (block.text.as_str(), header.names.len(), &header.dialect);
        let unnamed: Vec<usize> = (0..width).filter(|&at| header.names[at].is_empty()).collect();
        let blank_quote = dialect.quote.filter(|_| reading.protecting_quote(dialect).is_none());
        let keeps_blank = reading.keeps_blank_rows(dialect);
        let keep = if reading.is_sheet { usize::MAX } else { header.fields };

        let (cells, records) =
            (Cells::new(text, (block.lines + 1) * width), Vec::with_capacity(block.lines + 1));
        let mut table = Self { cells, width, header, reading, scan, records, faults: Faults::new() };
        let (mut splitter, mut start) = (Splitter::new(text, dialect, 0), 0);
        while let Some(rest @ [_, ..]) = text.as_bytes().get(start..) {
            if (dialect.breaks_line(rest) && !keeps_blank) || dialect.skips_line(rest) {
                start = line_end(text.as_bytes(), start).unwrap_or(text.len());
                continue;
            }
            let row = table.cells.all.len();
            let record = splitter.split(start, keep, &mut table.cells).map_err(|Unclosed(at)| {
                let error = scan.input.refuse_line(block.line_at(at), "a quote opens here and never closes");
                faults::with_quote_hint(error, &text[at..], dialect)
            })?;
            let raw = &text[start..record.end];
            if is_blank(raw, dialect.delimiter, blank_quote)
                && !(keeps_blank && record.fields == header.fields)
            {
                table.cells.all.truncate(row);
            } else {
                if let Some(fault) = table.fault(&record, raw, &text[start..], &unnamed) {
                    table.faults.insert(table.records.len(), fault);
                    table.cells.all.truncate(row);
                }
                table.cells.all.resize(row + width, Cell::NULL);
                table.records.push(start..record.end);
            }
            start = record.end + 1 + usize::from(text.as_bytes()[record.end..].starts_with(b"\r\n"));
        }
        Ok(table)
    }

    /// What is wrong with the record that was split last, whose text is `raw` and starts the block's `rest`.
    fn fault(&self, record: &Split, raw: &str, rest: &str, unnamed: &[usize]) -> Option<Fault> {
        let header = self.header;
        let has_its_fields = self.reading.is_sheet || (self.width..=header.fields).contains(&record.fields);
        if record.has_stray_quote || !has_its_fields {
            let footer = faults::footer_lines(rest, header, self.scan.options.skip_footer);
            return Some(faults::misshapen(record, raw, header, footer));
        }
        if self.width > 1 && raw.strip_prefix('\u{feff}').unwrap_or(raw) == header.raw {
            return Some(Fault::new("the row repeats the header").with_hint("load joined files one by one"));
        }
        // The other records' excluded fields would be stored, as a part of this one's text.
        if self.scan.request.mapping.hides_anything() && self.swallows_records(raw) {
            return Some(Fault::new(SWALLOWS).with_hint(NO_QUOTES));
        }
        let row = &self.cells.all[self.records.len() * self.width..];
        let nameless = unnamed.iter().copied().chain(self.width..row.len()).find_map(|at| {
            let value = self.cells.get(*row.get(at)?).filter(|value| !value.trim().is_empty())?;
            let reason = format!(
                "field {} holds {}, but the header gives it no name",
                at + 1,
                self.scan.quoted(value)
            );
            Some(Fault::new(reason).with_hint(
                "name it in the header or under `source.header`, or export the file without its index",
            ))
        });
        nameless.or_else(|| self.reading.is_sheet.then(|| self.broken_cell(row))?)
    }

    fn broken_cell(&self, row: &[Cell]) -> Option<Fault> {
        self.header.names.iter().zip(row).find_map(|(name, cell)| {
            let (problem, hint) = self
                .cells
                .get(*cell)?
                .strip_prefix(BROKEN_CELL)?
                .strip_suffix(BROKEN_CELL)?
                .split_once(BROKEN_CELL)?;
            self.scan.request.mapping.name_of(name)?;
            Some(Fault::new(format!("column {} has {problem}", quoted(name))).with_hint(hint))
        })
    }

    fn swallows_records(&self, raw: &str) -> bool {
        !self.reading.csv.is_quote_given && faults::swallows_records(raw, self.header)
    }

    /// The warning for the first record of `block` that seems to have swallowed others, with its line.
    pub(super) fn swallowing(&self, block: &Block) -> Option<(Option<u64>, String)> {
        // In most blocks, each line is a record.
        let lines = block.lines + usize::from(!block.text.ends_with(['\n', '\r']));
        let suspects = if lines > self.records.len() { &self.records[..] } else { &[] };
        let record = suspects.iter().find(|&record| self.swallows_records(&block.text[record.clone()]))?;
        Some((Some(block.line_at(record.start)), format!("{SWALLOWS}; {NO_QUOTES}")))
    }

    /// The fields at place `at`, but for those that mean NULL. Only in text do spaces and quotes around them count.
    pub(super) fn column(&self, at: usize, is_text: bool) -> impl ExactSizeIterator<Item = Option<&str>> {
        let null_if = &self.reading.null_if;
        self.cells.all.chunks_exact(self.width).map(move |row| {
            let (cell, field) = (row[at], self.cells.get(row[at])?);
            let is_null = null_if.may_match(field) && self.is_null(cell, field, is_text);
            (!is_null).then_some(field)
        })
    }

    fn is_null(&self, cell: Cell, field: &str, is_text: bool) -> bool {
        let null_if = &self.reading.null_if;
        if !is_text {
            return null_if.contains(field) || null_if.contains(trim(field));
        }
        let protecting = self.reading.protecting_quote(&self.header.dialect);
        null_if.contains(field) && !protecting.is_some_and(|quote| self.cells.follows(cell, quote))
    }
}
