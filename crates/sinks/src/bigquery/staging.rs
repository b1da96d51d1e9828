//! How a batch travels: as a Parquet file, into a table of its own.
//!
//! Load jobs cannot take everything from Parquet as it is, so some columns are encoded, and the
//! statements that read the staging table decode them:
//!
//! - JSON and `numeric(P,S)` as text, and a datetime as a timestamp in UTC;
//! - a name that is not plain ASCII under a placeholder;
//! - an array inside a struct, because a table would not tell a NULL array from an empty one.

use std::{fs::File, sync::Arc, time::Duration};

use arrow_array::{
    Array, ArrayRef, ListArray, RecordBatch, StringArray, StructArray,
    cast::AsArray,
    types::{Decimal128Type, TimestampMicrosecondType},
};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, Value, arrow_schema},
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
pub(super) fn encoded_columns(columns: &[Column]) -> Vec<Column> {
    let mut encoded = encoded_fields(columns);
    for column in &mut encoded {
        if matches!(column.ty, ColumnType::Array(_)) {
            column.ty = ColumnType::Struct(vec![Column::new(ITEMS, column.ty.clone())]);
        }
    }
    encoded
}

/// The name under which the column or field at position `at` travels, if its own will not do.
pub(super) fn placeholder_name(at: usize) -> String {
    format!("_ml_field_{at}")
}

fn encoded_fields(fields: &[Column]) -> Vec<Column> {
    let mut encoded = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        let name = if is_plain(&field.name) { field.name.clone() } else { placeholder_name(at) };
        encoded.push(Column::new(name, encoded_type(&field.ty)));
    }
    encoded
}

fn encoded_type(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::Json | ColumnType::Decimal { .. } => ColumnType::String,
        ColumnType::Datetime => ColumnType::Timestamp,
        ColumnType::Array(item) => ColumnType::Array(Box::new(encoded_type(item))),
        ColumnType::Struct(fields) => ColumnType::Struct(encoded_fields(fields)),
        other => other.clone(),
    }
}

/// Writes `batches` with the `encoded` columns to a file that has no name. Gives it, and its number of rows.
pub(super) async fn write_parquet(encoded: &[Column], batches: Batches) -> Result<(File, u64)> {
    let schema = arrow_schema(encoded);
    tokio::task::spawn_blocking(move || write_blocking(&schema, batches)).await.map_err(Error::from_cause)?
}

fn write_blocking(schema: &SchemaRef, mut batches: Batches) -> Result<(File, u64)> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .build();
    let file = tempfile::tempfile().map_err(unwritable)?;
    let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties)).map_err(unwritable)?;
    let mut rows = 0;
    while let Some(batch) = batches.blocking_recv().transpose()? {
        rows += batch.num_rows() as u64;
        writer.write(&encode_batch(&batch, schema).map_err(Error::from_cause)?).map_err(unwritable)?;
    }
    Ok((writer.into_inner().map_err(unwritable)?, rows))
}

fn unwritable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::fatal(format!("cannot write the batch to a temporary file: {error}"))
        .with_hint("set TMPDIR to a folder with room for the batch as Parquet")
        .caused_by(error)
}

fn encode_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let arrays = batch.columns().iter().zip(schema.fields());
    let arrays = arrays.map(|(array, field)| encode_array(array, field.data_type()));
    RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)
}

/// The same values, under the type `encoded`.
fn encode_array(array: &ArrayRef, encoded: &DataType) -> Result<ArrayRef, ArrowError> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), encoded) {
        (same, _) if same == encoded => array.clone(),
        (DataType::List(_), DataType::List(item)) => {
            let list = array.as_list::<i32>();
            let items = encode_array(list.values(), item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), items, nulls)?)
        }
        (_, DataType::Struct(fields)) => {
            let children = array.as_struct_opt().map_or(std::slice::from_ref(array), StructArray::columns);
            let children =
                children.iter().zip(fields).map(|(child, field)| encode_array(child, field.data_type()));
            Arc::new(StructArray::try_new(fields.clone(), children.collect::<Result<_, _>>()?, nulls)?)
        }
        (&DataType::Decimal128(_, scale), _) => {
            let decimals = array.as_primitive::<Decimal128Type>().iter();
            Arc::new(StringArray::from_iter(
                decimals.map(|n| Some(Value::Decimal(n?, scale as u8).to_string())),
            ))
        }
        _ => match array.as_primitive_opt::<TimestampMicrosecondType>() {
            Some(datetimes) => Arc::new(datetimes.clone().with_timezone("UTC")),
            None => return Err(ArrowError::SchemaError(format!("{} is no {encoded}", array.data_type()))),
        },
    })
}
