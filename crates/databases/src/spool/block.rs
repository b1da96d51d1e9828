//! The rows of a block. They have the form of PostgreSQL's binary `COPY`, which can thus be spooled as it comes.
//!
//! A row is the number of its cells in two bytes, and then each cell's length in four and its bytes, all big-endian.
//! A row with fewer cells than there are fields has NULL in the rest.

use std::sync::Arc;

use mergeline_core::{
    Error, Result,
    data::{ColumnType, Value},
    source::Record,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::field::Field;

/// The lengths that stand for a cell with no bytes.
pub(super) const NULL: u32 = u32::MAX;
pub(super) const UNCHANGED: u32 = u32::MAX - 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cell<'a> {
    Null,
    /// The source has left the value out, since it is the one that the key had before.
    Unchanged,
    Value(&'a [u8]),
}

/// Those of a block's rows that are in the batch.
pub(super) struct Block {
    bytes: Vec<u8>,
    fields: Arc<[Field]>,
    /// Where each cell starts, and its length, row after row.
    cells: Vec<(u32, u32)>,
    /// How many of the batch's rows come before.
    pub offset: usize,
}

impl Block {
    /// `is_kept` answers for each row in turn.
    pub(super) fn parse(
        bytes: Vec<u8>,
        fields: Arc<[Field]>,
        offset: usize,
        is_kept: &mut dyn FnMut() -> bool,
    ) -> Result<Self> {
        let cells = find_cells(&bytes, fields.len(), is_kept);
        let cells =
            cells.ok_or_else(|| Error::fatal("the source sent a row that is cut short, or over 4 GB"))?;
        Ok(Self { bytes, fields, cells, offset })
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len() / self.fields.len().max(1)
    }

    pub(super) fn row(&self, at: usize) -> Row<'_> {
        Row { block: self, at }
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The cells of the field at `place`.
    pub(super) fn column(&self, place: usize) -> impl ExactSizeIterator<Item = Cell<'_>> + Clone {
        (0..self.len()).map(move |at| self.row(at).cell(place))
    }
}

fn find_cells(bytes: &[u8], width: usize, is_kept: &mut dyn FnMut() -> bool) -> Option<Vec<(u32, u32)>> {
    let (mut cells, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let (first, count) = (cells.len(), u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        at += 2;
        for _ in 0..count {
            let length = u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?);
            cells.push((u32::try_from(at + 4).ok()?, length));
            at += 4 + if length < UNCHANGED { length as usize } else { 0 };
        }
        cells.resize(if is_kept() { first + width } else { first }, (0, NULL));
    }
    (at == bytes.len()).then_some(cells)
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    block: &'a Block,
    at: usize,
}

impl<'a> Row<'a> {
    fn cell(&self, place: usize) -> Cell<'a> {
        match self.block.cells[self.at * self.block.fields.len() + place] {
            (_, NULL) => Cell::Null,
            (_, UNCHANGED) => Cell::Unchanged,
            (start, length) => Cell::Value(&self.block.bytes[start as usize..][..length as usize]),
        }
    }

    pub(super) fn value(&self, place: usize) -> Value {
        match self.cell(place) {
            Cell::Value(bytes) => self.block.fields[place].value(bytes),
            _ => Value::Null,
        }
    }

    /// The value of the field at `place`, unless it is NULL or no `ty`.
    pub(crate) fn value_as(&self, place: usize, ty: &ColumnType) -> Option<Value> {
        let Cell::Value(bytes) = self.cell(place) else { return None };
        self.block.fields[place].value_as(bytes, ty)
    }

    /// A hash of the values at `places`. It is stored, so its method must never change. It is made of their
    /// text, which stays the same when a column is widened.
    pub(crate) fn hash(&self, places: &[usize]) -> u64 {
        let mut bytes = Vec::new();
        for &place in places {
            match self.value(place) {
                Value::Null => bytes.push(0xfe),
                // With no `.0`, as an integer has none.
                Value::Float64(x) => bytes.extend(x.to_string().bytes()),
                value => bytes.extend(value.to_string().bytes()),
            }
            // Neither byte occurs in UTF-8.
            bytes.push(0xff);
        }
        xxh3_64(&bytes)
    }

    /// The row as JSON, from which it can be mended and loaded.
    pub(super) fn record(&self) -> Record {
        let given = self
            .block
            .fields
            .iter()
            .enumerate()
            .filter(|(place, field)| field.is_fetched && self.cell(*place) != Cell::Unchanged);
        let object =
            Value::Struct(given.map(|(place, field)| (field.name.clone(), self.value(place))).collect());
        Record::new((self.block.offset + self.at + 1) as u64, object.to_string())
    }
}
