//! Gathers converted columns into a chunk, and sets the bad rows aside.
//!
//! Every record ends up either among the chunk's rows or among its bad rows, with its first fault.

use std::collections::BTreeMap;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use mergeline_core::{
    Error, Result,
    data::{Column, arrow_schema, same_name},
    source::{Chunk, Record},
};

use crate::{
    convert::convert,
    hints::{Context, Origin},
    misfit::Fault,
    names::Names,
    notation::Notation,
    scan::Scan,
};

/// What all chunks of one file share.
pub(crate) struct ChunkSchema<'a> {
    file: usize,
    pub(crate) columns: &'a [Column],
    arrow: SchemaRef,
    /// The columns that the table has already.
    stored: Names,
    /// The columns that no row may leave NULL.
    required: Names,
    partition_column: Option<&'a str>,
}

impl<'a> ChunkSchema<'a> {
    pub(crate) fn new(scan: &Scan<'a>) -> Self {
        let columns = &scan.request.columns;
        Self {
            file: scan.file,
            columns,
            arrow: arrow_schema(columns),
            stored: scan.request.stored.iter().map(String::as_str).collect(),
            required: scan.request.required.iter().map(String::as_str).collect(),
            partition_column: scan.request.partition_column.as_deref(),
        }
    }

    /// The circumstances in which values from `origin` are read as `column`.
    pub(crate) fn context<'c>(
        &self,
        column: &Column,
        notation: &'c Notation,
        origin: Origin<'c>,
    ) -> Context<'c> {
        Context {
            notation,
            origin,
            is_stored: self.stored.find(&column.name).is_some(),
            is_required: self.required.find(&column.name).is_some(),
            is_partition: self.partition_column.is_some_and(|name| same_name(name, &column.name)),
        }
    }
}

/// The first fault of each bad row.
pub(crate) type Faults = BTreeMap<usize, Fault>;

/// A chunk in the making. The schema's columns are added in their order.
pub(crate) struct ChunkBuilder<'a> {
    schema: &'a ChunkSchema<'a>,
    count: usize,
    arrays: Vec<ArrayRef>,
    absent: Vec<String>,
    faults: Faults,
}

impl<'a> ChunkBuilder<'a> {
    /// `count` rows, of which some are already known to be bad.
    pub(crate) fn new(schema: &'a ChunkSchema<'a>, count: usize, faults: Faults) -> Self {
        Self { schema, count, arrays: Vec::with_capacity(schema.columns.len()), absent: Vec::new(), faults }
    }

    pub(crate) fn add_texts<'t>(
        &mut self,
        column: &Column,
        texts: impl ExactSizeIterator<Item = Option<&'t str>>,
        notation: &Notation,
        origin: Origin,
    ) {
        let context = self.schema.context(column, notation, origin);
        self.arrays.push(convert(texts, &column.ty, notation, &mut |row, text| {
            self.faults.entry(row).or_insert_with(|| Fault::misfit(column, text, &context));
        }));
    }

    pub(crate) fn add_array(&mut self, array: ArrayRef) {
        self.arrays.push(array);
    }

    pub(crate) fn add_fault(&mut self, row: usize, fault: Fault) {
        self.faults.entry(row).or_insert(fault);
    }

    pub(crate) fn add_absent(&mut self, column: &Column) {
        self.arrays.push(new_null_array(&column.ty.arrow(), self.count));
        self.absent.push(column.name.clone());
    }

    /// `record` finds the record behind a row, counting the bad ones too.
    pub(crate) fn finish(self, record: impl Fn(usize) -> Record + Send + 'static) -> Result<Chunk> {
        let Self { schema, count, arrays, absent, faults } = self;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(schema.arrow.clone(), arrays, &options);
        let rows = rows.map_err(Error::from_cause)?;
        let mut chunk = if faults.is_empty() {
            Chunk::new(schema.file, rows, record)
        } else {
            let is_good: Vec<bool> = (0..count).map(|row| !faults.contains_key(&row)).collect();
            let good: Vec<usize> = (0..count).filter(|&row| is_good[row]).collect();
            let bad = faults.into_iter().map(|(row, fault)| fault.of_record(record(row))).collect();
            let rows = filter_record_batch(&rows, &BooleanArray::from(is_good)).map_err(Error::from_cause)?;
            let mut chunk = Chunk::new(schema.file, rows, move |row| record(good[row]));
            chunk.bad = bad;
            chunk
        };
        chunk.absent = absent;
        Ok(chunk)
    }
}
