//! The values of a block as text, without copying them. Only a value with escapes is written out anew.

use std::ops::Range;

/// Where a value is: in the block or, counting on from its end, among the rewritten values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cell {
    start: u32,
    end: u32,
}

impl Cell {
    pub(crate) const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    /// The limit on a record's size keeps a block far below 4 GiB.
    pub(crate) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// Rows of cells, one row after the other.
pub(crate) struct Cells<'a> {
    block: &'a str,
    rewritten: String,
    pub(crate) all: Vec<Cell>,
}

impl<'a> Cells<'a> {
    pub(crate) fn new(block: &'a str, capacity: usize) -> Self {
        Self { block, rewritten: String::new(), all: Vec::with_capacity(capacity) }
    }

    /// The cell of `part`, which is a slice of the block.
    pub(crate) fn locate(&self, part: &str) -> Cell {
        let start = part.as_ptr().addr() - self.block.as_ptr().addr();
        Cell::new(start..start + part.len())
    }

    /// A cell for a value that the block has only in an escaped form.
    pub(crate) fn rewrite(&mut self, write: impl FnOnce(&mut String)) -> Cell {
        let start = self.block.len() + self.rewritten.len();
        write(&mut self.rewritten);
        Cell::new(start..self.block.len() + self.rewritten.len())
    }

    #[inline]
    pub(crate) fn get(&self, cell: Cell) -> Option<&str> {
        let (start, end, length) = (cell.start as usize, cell.end as usize, self.block.len());
        if end <= length {
            self.block.get(start..end)
        } else {
            self.rewritten.get(start - length..end - length)
        }
    }

    /// Whether the value of `cell` comes right after `mark` in the block.
    pub(crate) fn follows(&self, cell: Cell, mark: u8) -> bool {
        self.block.as_bytes().get((cell.start as usize).wrapping_sub(1)) == Some(&mark)
    }

    /// The values at place `at` of rows that are `width` wide.
    pub(crate) fn column(&self, at: usize, width: usize) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.all.chunks_exact(width).map(move |row| self.get(row[at]))
    }
}
