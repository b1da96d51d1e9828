//! A Parquet file as Arrow batches of bounded size, whatever its bytes are.

use std::{fs::File, sync::Arc};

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
    file::{
        FOOTER_SIZE,
        metadata::{
            FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
            ParquetStatisticsPolicy, RowGroupMetaData,
        },
        reader::{ChunkReader, Length},
    },
    schema::types::{SchemaDescriptor, Type, TypePtr},
};

use super::{
    depth::schema_depth,
    guard::guarded,
    node::{Node, with_views},
};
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
        let bytes = guarded(input, || read_footer(&file))?;
        if guarded(input, || schema_depth(&bytes).ok_or("Corrupt schema"))? > MAX_PARQUET_DEPTH {
            return Err(
                input.refuse(format!("the schema nests deeper than the limit of {MAX_PARQUET_DEPTH}"))
            );
        }
        let footer = guarded(input, || decode_footer(&bytes, None))?;
        let leaves = footer.file_metadata().schema_descr_ptr();
        check_columns(leaves.num_columns()).map_err(|error| error.at(&input.name))?;
        let metadata = guarded(input, || plan_decoding(&bytes, footer))?;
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

fn read_footer(file: &File) -> Result<Vec<u8>, ParquetError> {
    let too_short = || ParquetError::General("The file is shorter than its footer".into());
    let end = file.len().checked_sub(FOOTER_SIZE as u64).ok_or_else(too_short)?;
    let tail = FooterTail::try_from(&file.get_bytes(end, FOOTER_SIZE)?[..])?;
    if tail.is_encrypted_footer() {
        return Err(ParquetError::General("The file is encrypted".into()));
    }
    let start = end.checked_sub(tail.metadata_length() as u64).ok_or_else(too_short)?;
    Ok(file.get_bytes(start, tail.metadata_length())?.into())
}

fn decode_footer(bytes: &[u8], schema: Option<SchemaDescriptor>) -> Result<ParquetMetaData, ParquetError> {
    let mut options =
        ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    if let Some(schema) = schema {
        options.set_schema(Arc::new(schema));
    }
    ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options))
}

/// Chooses the Arrow types. The writer's own choices, such as dictionaries, are left out of it.
fn plan_decoding(bytes: &[u8], mut footer: ParquetMetaData) -> Result<ArrowReaderMetadata, ParquetError> {
    let schema = footer.file_metadata().schema_descr();
    if schema.columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96) {
        footer =
            decode_footer(bytes, Some(SchemaDescriptor::new(int96_as_bytes(&schema.root_schema_ptr())?)))?;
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
