//! How a batch travels: as a Parquet file, into a table of its own.
//!
//! Load jobs cannot take everything from Parquet as it is, so some columns travel in disguise, and the
//! statements that read the staged table turn them back:
//!
//! - JSON as text, and a datetime as a timestamp in UTC;
//! - a name that is not plain ASCII under a stand-in;
//! - an array inside a struct, because a table would not tell a NULL array from an empty one.

use std::{fs::File, sync::Arc, time::Duration};

use arrow_array::{
    Array, ArrayRef, ListArray, RecordBatch, StructArray, cast::AsArray, types::TimestampMicrosecondType,
};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema},
    sink::Batches,
};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::names::is_plain;

/// When a staged table vanishes if its run dies. No job may run for longer.
pub(super) const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// The one field of the struct in which an array travels.
pub(super) const ITEMS: &str = "items";
/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// The columns of the table in which `columns` are staged.
pub(super) fn packed(columns: &[Column]) -> Vec<Column> {
    let wrap = |column: Column| match column.ty {
        ColumnType::Array(_) => {
            Column::new(column.name, ColumnType::Struct(vec![Column::new(ITEMS, column.ty)]))
        }
        _ => column,
    };
    packed_fields(columns).into_iter().map(wrap).collect()
}

/// The name under which the column or field at position `at` travels, if its own will not do.
pub(super) fn stand_in(at: usize) -> String {
    format!("_ml_field_{at}")
}

fn packed_fields(fields: &[Column]) -> Vec<Column> {
    let pack = |(at, field): (usize, &Column)| {
        let name = if is_plain(&field.name) { field.name.clone() } else { stand_in(at) };
        Column::new(name, packed_type(&field.ty))
    };
    fields.iter().enumerate().map(pack).collect()
}

fn packed_type(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::Json => ColumnType::String,
        ColumnType::Datetime => ColumnType::Timestamp,
        ColumnType::Array(item) => ColumnType::Array(Box::new(packed_type(item))),
        ColumnType::Struct(fields) => ColumnType::Struct(packed_fields(fields)),
        other => other.clone(),
    }
}

/// Writes `batches` with the `packed` columns to a file that has no name, unless they have no row.
pub(super) async fn write_parquet(packed: &[Column], mut batches: Batches) -> Result<Option<File>> {
    let schema = arrow_schema(packed);
    let write = move || {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        let file = tempfile::tempfile().map_err(unwritable)?;
        let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties)).map_err(unwritable)?;
        let mut has_rows = false;
        while let Some(batch) = batches.blocking_recv().transpose()? {
            has_rows |= batch.num_rows() > 0;
            writer.write(&pack_batch(&batch, &schema).map_err(Error::fatal)?).map_err(unwritable)?;
        }
        Ok(has_rows.then_some(writer.into_inner().map_err(unwritable)?))
    };
    tokio::task::spawn_blocking(write).await.map_err(Error::fatal)?
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("cannot write the batch to a temporary file: {error}"))
        .with_hint("set TMPDIR to a folder with room for the batch as Parquet")
}

fn pack_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let arrays = batch.columns().iter().zip(schema.fields());
    let arrays = arrays.map(|(array, field)| pack_array(array, field.data_type()));
    RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)
}

/// The same buffers, under the type `packed`.
fn pack_array(array: &ArrayRef, packed: &DataType) -> Result<ArrayRef, ArrowError> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), packed) {
        (same, _) if same == packed => array.clone(),
        (DataType::List(_), DataType::List(item)) => {
            let list = array.as_list::<i32>();
            let items = pack_array(list.values(), item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), items, nulls)?)
        }
        (_, DataType::Struct(fields)) => {
            let children = array.as_struct_opt().map_or(std::slice::from_ref(array), StructArray::columns);
            let children =
                children.iter().zip(fields).map(|(child, field)| pack_array(child, field.data_type()));
            Arc::new(StructArray::try_new(fields.clone(), children.collect::<Result<_, _>>()?, nulls)?)
        }
        _ => match array.as_primitive_opt::<TimestampMicrosecondType>() {
            Some(datetimes) => Arc::new(datetimes.clone().with_timezone("UTC")),
            None => return Err(ArrowError::SchemaError(format!("{} is no {packed}", array.data_type()))),
        },
    })
}
