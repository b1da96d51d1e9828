//! A sheet as a stream of text, with one line for each of its rows.

use std::{
    io::{self, BufReader, Read},
    sync::OnceLock,
};

use calamine::{DataRef, XlsxCellReader};
use mergeline_core::Result;

use super::cell::write_cell;
use crate::{
    cursor::Cursor,
    guard::{guarded, unreadable},
    scan::Scan,
};

pub(super) const FORMAT: &str = "xlsx";
/// A sheet's rows and columns, as many as Excel has.
const SHEET_SIZE: (u32, u32) = (1 << 20, 1 << 14);

pub(super) struct SheetLines<'a> {
    /// `None` after the last.
    cells: Option<XlsxCellReader<'a, BufReader<Cursor>>>,
    scan: &'a Scan<'a>,
    /// The row and column that the text has reached, and whether it has a value there.
    place: (u32, u32),
    has_value: bool,
    /// Is given the number of the last row with a value, once all are read.
    last_row: &'a OnceLock<u64>,
    /// What has been written and not yet read.
    text: io::Cursor<Vec<u8>>,
}

impl<'a> SheetLines<'a> {
    pub(super) fn new(
        cells: XlsxCellReader<'a, BufReader<Cursor>>,
        scan: &'a Scan<'a>,
        last_row: &'a OnceLock<u64>,
    ) -> Self {
        Self {
            cells: Some(cells),
            scan,
            place: (0, 0),
            has_value: false,
            last_row,
            text: io::Cursor::default(),
        }
    }

    /// Appends the next cell that is not empty, after the separators that lead to it.
    fn write_next(&mut self, out: &mut String) -> Result<()> {
        let input = self.scan.input;
        while let Some(cells) = &mut self.cells {
            let Some(cell) = guarded(input, FORMAT, || cells.next_cell_with_formula_metadata())? else {
                break;
            };
            if cell.value == DataRef::Empty && cell.formula.is_none() {
                continue;
            }
            let (row, column) = cell.pos;
            if (self.has_value && cell.pos <= self.place) || row >= SHEET_SIZE.0 || column >= SHEET_SIZE.1 {
                return Err(unreadable(input, FORMAT, "its cells are out of order, or outside the sheet"));
            }
            let columns = if row == self.place.0 { column - self.place.1 } else { column };
            out.extend(["\n".repeat((row - self.place.0) as usize), ",".repeat(columns as usize)]);
            write_cell(&cell.value, self.scan.options, out);
            (self.place, self.has_value) = (cell.pos, true);
            return Ok(());
        }
        self.cells = None;
        self.last_row.get_or_init(|| u64::from(self.place.0) + 1);
        Ok(())
    }
}

impl Read for SheetLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            let mut text = String::new();
            while text.len() < buffer.len() && self.cells.is_some() {
                self.write_next(&mut text).map_err(io::Error::other)?;
            }
            self.text = io::Cursor::new(text.into_bytes());
        }
        self.text.read(buffer)
    }
}
