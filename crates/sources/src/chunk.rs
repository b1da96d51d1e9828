//! Gathers converted columns into a chunk, and sets the bad rows aside.
//!
//! Every record ends up either among the chunk's rows or among its bad rows, with its first fault.

use std::collections::BTreeMap;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::SchemaRef;
use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema},
    source::{Chunk, Record},
};

use crate::{
    convert::convert,
    hints::Context,
    misfit::Fault,
    notation::{NullWords, trim},
    options::Origin,
    scan::Scan,
};

/// What all chunks of one file share.
pub(crate) struct ChunkSchema<'a> {
    scan: Scan<'a>,
    pub(crate) columns: &'a [Column],
    arrow: SchemaRef,
}

impl<'a> ChunkSchema<'a> {
    pub(crate) fn new(scan: &Scan<'a>) -> Self {
        Self { scan: *scan, columns: &scan.request.columns, arrow: arrow_schema(&scan.request.columns) }
    }
}

/// Whether `null_if` holds for a column of `ty` in a format that has a null of its own.
pub(crate) fn takes_null_words(ty: &ColumnType) -> bool {
    !matches!(ty, ColumnType::String | ColumnType::Bytes | ColumnType::Json)
}

/// Reads `texts` as the context's column, and notes the rows in which that fails. Those that are among
/// `null_if` are NULL, unless the column would hold any text.
pub(crate) fn read_column<'t>(
    texts: impl ExactSizeIterator<Item = Option<&'t str>>,
    context: &Context,
    null_if: Option<&NullWords>,
    faults: &mut Faults,
) -> ArrayRef {
    let (ty, notation) = (&context.column.ty, &context.notation);
    let misfit = &mut |row, text: &str| _ = faults.entry(row).or_insert_with(|| Fault::misfit(text, context));
    match null_if.filter(|_| takes_null_words(ty)) {
        // A float of -999 is spelled `-999.0`.
        Some(words) => {
            let is_null = |text: &str| {
                words.contains(trim(text))
                    || text.strip_suffix(".0").is_some_and(|whole| words.contains(whole))
            };
            convert(texts.map(|text| text.filter(|text| !is_null(text))), ty, notation, misfit)
        }
        None => convert(texts, ty, notation, misfit),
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
    pub(crate) unchanged: Vec<(String, BooleanArray)>,
    faults: Faults,
}

impl<'a> ChunkBuilder<'a> {
    /// `count` rows, of which some are already known to be bad.
    pub(crate) fn new(schema: &'a ChunkSchema<'a>, count: usize, faults: Faults) -> Self {
        Self {
            schema,
            count,
            arrays: Vec::with_capacity(schema.columns.len()),
            absent: Vec::new(),
            unchanged: Vec::new(),
            faults,
        }
    }

    pub(crate) fn add_texts<'t>(
        &mut self,
        column: &Column,
        texts: impl ExactSizeIterator<Item = Option<&'t str>>,
        origin: Origin,
    ) {
        let Scan { options, request, .. } = self.schema.scan;
        // A CSV field is held to `null_if` when it is split off, since its quotes count.
        let null_if = (origin != Origin::CsvField).then_some(&options.null_if);
        self.arrays.push(read_column(
            texts,
            &Context::new(options, request, column, origin),
            null_if,
            &mut self.faults,
        ));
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
        let Self { schema, count, arrays, absent, unchanged, faults } = self;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(schema.arrow.clone(), arrays, &options);
        let bad = faults.into_iter().map(|(row, fault)| (row, fault.of_record(record(row)))).collect();
        let mut chunk = Chunk::new(schema.scan.file, rows.map_err(Error::from_cause)?, record);
        (chunk.absent, chunk.unchanged) = (absent, unchanged);
        chunk.set_aside(bad)
    }
}
