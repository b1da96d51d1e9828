//! A Parquet file as Arrow batches of bounded size, whatever its bytes are.

use std::{
    cell::Cell,
    fmt::Display,
    fs::File,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Once},
};

use arrow_array::RecordBatch;
use arrow_schema::{Fields, Schema};
use mergeline_core::{Result, data::Column, quoted};
use parquet::{
    arrow::{
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
        parquet_to_arrow_schema,
    },
    basic::{Compression, Type as Physical},
    errors::ParquetError,
    file::metadata::{
        ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
        RowGroupMetaData,
    },
    schema::types::{SchemaDescriptor, Type, TypePtr},
};

use super::node::{Node, with_views};
use crate::{
    input::Input,
    limits::{CHUNK_BYTES, ChunkSize, MAX_PARQUET_DEPTH, MAX_RECORD, check_columns, record_too_long},
    names::Names,
};

pub(super) struct ParquetFile<'a> {
    input: &'a Input,
    file: File,
    metadata: ArrowReaderMetadata,
    pub(super) columns: Arc<[(String, Node)]>,
    pub(super) index: Names,
}

impl<'a> ParquetFile<'a> {
    /// Reads the footer only.
    pub(super) fn open(input: &'a Input) -> Result<Self> {
        let file = input.open()?;
        let footer = guarded(input, || read_footer(&file, None))?;
        let leaves = footer.file_metadata().schema_descr_ptr();
        check_columns(leaves.num_columns()).map_err(|error| error.at(&input.name))?;
        if leaves.columns().iter().any(|leaf| leaf.path().parts().len() > MAX_PARQUET_DEPTH) {
            return Err(
                input.refuse(format!("the schema nests deeper than the limit of {MAX_PARQUET_DEPTH}"))
            );
        }
        let metadata = guarded(input, || plan_decoding(&file, footer))?;
        let columns: Arc<[_]> = Node::fields(metadata.schema().fields(), &mut leaves.columns().iter()).into();
        let mut index = Names::default();
        for (at, (name, _)) in columns.iter().enumerate() {
            if name.trim().is_empty() {
                return Err(input.refuse(format!("column {} has no name", at + 1)));
            }
            if !index.insert(name, at) {
                return Err(input.refuse(format!("the schema names {} twice", quoted(name))));
            }
        }
        Ok(Self { input, file, metadata, columns, index })
    }

    /// Every row, in batches that are small enough to be read as `columns`.
    pub(super) fn batches(&self, columns: &[Column]) -> impl Iterator<Item = Result<RecordBatch>> {
        let size = ChunkSize::new(columns, self.metadata.parquet_schema().num_columns());
        let mut groups = self.metadata.metadata().row_groups().iter().enumerate();
        let mut reader = None;
        // A damaged page header can end a column early without an error.
        let mut rows_due = 0;
        let mut next = move || loop {
            if let Some(batch) = guarded(self.input, || reader.as_mut().and_then(Iterator::next).transpose())?
            {
                let batch: RecordBatch = batch;
                rows_due -= batch.num_rows() as i64;
                return Ok(Some(batch));
            }
            if rows_due != 0 {
                return Err(self
                    .input
                    .refuse("the file is damaged: it has not the rows that its footer counts"));
            }
            let Some((at, group)) = groups.next() else { return Ok(None) };
            rows_due = group.num_rows();
            let row_bytes = mean_row_bytes(group);
            if row_bytes > MAX_RECORD {
                return Err(self.input.refuse(record_too_long()));
            }
            if group
                .columns()
                .iter()
                .any(|leaf| matches!(leaf.compression(), Compression::BROTLI(_) | Compression::LZO))
            {
                let error = self.input.refuse("Brotli and LZO pages cannot be read");
                return Err(error.with_hint("write the file with Snappy, zstd, gzip or LZ4"));
            }
            let rows = (4 * CHUNK_BYTES / row_bytes).clamp(1, size.rows);
            reader = Some(guarded(self.input, || {
                ParquetRecordBatchReaderBuilder::new_with_metadata(
                    self.file.try_clone()?,
                    self.metadata.clone(),
                )
                .with_row_groups(vec![at])
                .with_batch_size(rows)
                .build()
            })?);
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// About how much a decoded row takes, leaving out what it shares with a dictionary.
fn mean_row_bytes(group: &RowGroupMetaData) -> usize {
    let decoded =
        group.columns().iter().map(|leaf| leaf.uncompressed_size().max(leaf.num_values().saturating_mul(8)));
    let mean = decoded.fold(0, i64::saturating_add) / group.num_rows().max(1);
    usize::try_from(mean.max(1)).unwrap_or(usize::MAX)
}

fn read_footer(file: &File, schema: Option<SchemaDescriptor>) -> Result<ParquetMetaData, ParquetError> {
    let mut options =
        ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    if let Some(schema) = schema {
        options.set_schema(Arc::new(schema));
    }
    ParquetMetaDataReader::new().with_metadata_options(Some(options)).parse_and_finish(file)
}

/// Chooses the Arrow types. The writer's own choices, such as dictionaries, are left out of it.
fn plan_decoding(file: &File, mut footer: ParquetMetaData) -> Result<ArrowReaderMetadata, ParquetError> {
    let schema = footer.file_metadata().schema_descr();
    if schema.columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96) {
        footer = read_footer(file, Some(SchemaDescriptor::new(int96_as_bytes(&schema.root_schema_ptr())?)))?;
    }
    let plain = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)?;
    let schema = Schema::new(plain.fields().iter().map(with_views).collect::<Fields>());
    ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
}

/// The library fits an INT96 into 64 bits, dropping either its nanoseconds or the years after 2262.
/// Twelve plain bytes are encoded in the same way, and keep both.
fn int96_as_bytes(ty: &TypePtr) -> Result<TypePtr, ParquetError> {
    Ok(match ty.as_ref() {
        Type::GroupType { basic_info, fields } => Arc::new(Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(int96_as_bytes).collect::<Result<_, _>>()?,
        }),
        Type::PrimitiveType { basic_info, physical_type: Physical::INT96, .. } => {
            let bytes = Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            Arc::new(bytes.with_length(12).with_repetition(basic_info.repetition()).build()?)
        }
        Type::PrimitiveType { .. } => ty.clone(),
    })
}

/// Calls the library, which panics on some damaged files. Such a panic is an error, and prints nothing.
fn guarded<T, E: Display>(input: &Input, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(false);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => quoted(error.to_string().rsplit("error: ").next().unwrap_or_default()),
        Err(_) => "its data contradicts its metadata".to_owned(),
    };
    let hint = "it may be cut short, damaged, or of another `source.format`";
    Err(input.refuse(format!("cannot read the file as Parquet: {cause}")).with_hint(hint))
}
