//! The one Arrow type of each column type, and values from and to such arrays.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, ListArray, PrimitiveArray, RecordBatch, StringArray,
    StructArray,
    cast::AsArray,
    types::{
        ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType,
        TimestampMicrosecondType,
    },
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};

use super::{Column, ColumnType, Row, Value, text::NUMERIC_SCALE};
use crate::{Error, Result};

/// The schema of batches that hold `columns`.
pub fn arrow_schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(arrow_fields(columns)))
}

/// A batch of `rows`, each of which has one value for each of `columns`.
pub fn record_batch(columns: &[Column], rows: &[Row]) -> Result<RecordBatch> {
    let arrays =
        columns.iter().enumerate().map(|(at, column)| array_of(column, rows.iter().map(|row| row.get(at))));
    RecordBatch::try_new(arrow_schema(columns), arrays.collect()).map_err(Error::from_cause)
}

fn array_of<'a>(column: &Column, cells: impl Iterator<Item = Option<&'a Value>>) -> ArrayRef {
    column.ty.array(&cells.map(|cell| cell.unwrap_or(&Value::Null)).collect::<Vec<_>>())
}

fn arrow_fields(columns: &[Column]) -> Fields {
    columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true)).collect()
}

fn item_field(item: &ColumnType) -> Arc<Field> {
    Arc::new(Field::new("element", item.arrow(), true))
}

impl ColumnType {
    /// The Arrow type in which sources deliver, and sinks receive, values of this type.
    pub fn arrow(&self) -> DataType {
        match self {
            Self::String | Self::Json => DataType::Utf8,
            Self::Int64 => DataType::Int64,
            Self::Float64 => DataType::Float64,
            Self::Numeric => DataType::Decimal128(38, NUMERIC_SCALE as i8),
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::Bool => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Bytes => DataType::Binary,
            Self::Array(item) => DataType::List(item_field(item)),
            Self::Struct(fields) => DataType::Struct(arrow_fields(fields)),
        }
    }

    /// An array of `values`, which must be of this type: any other becomes NULL.
    pub fn array(&self, values: &[&Value]) -> ArrayRef {
        macro_rules! pick {
            ($($variant:ident)|+, $inner:ident => $result:expr) => {
                values.iter().map(|value| match value {
                    $(Value::$variant($inner))|+ => Some($result),
                    _ => None,
                })
            };
        }
        match self {
            Self::String | Self::Json => {
                Arc::new(pick!(String | Json, text => text).collect::<StringArray>())
            }
            Self::Bool => Arc::new(pick!(Bool, flag => *flag).collect::<BooleanArray>()),
            Self::Bytes => Arc::new(pick!(Bytes, bytes => bytes).collect::<BinaryArray>()),
            Self::Int64 => self.primitives::<Int64Type>(pick!(Int64, n => *n)),
            Self::Float64 => self.primitives::<Float64Type>(pick!(Float64, x => *x)),
            Self::Numeric => self.primitives::<Decimal128Type>(pick!(Numeric, n => *n)),
            Self::Decimal { scale, .. } => {
                self.primitives::<Decimal128Type>(values.iter().map(|value| value.at_scale((*scale).into())))
            }
            Self::Date => self.primitives::<Date32Type>(pick!(Date, days => *days)),
            Self::Time => self.primitives::<Time64MicrosecondType>(pick!(Time, t => *t)),
            Self::Datetime | Self::Timestamp => {
                self.primitives::<TimestampMicrosecondType>(pick!(Datetime | Timestamp, t => *t))
            }
            Self::Array(item) => {
                let lists: Vec<_> = pick!(Array, items => items).collect();
                Arc::new(ListArray::new(
                    item_field(item),
                    OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len))),
                    item.array(&lists.iter().flatten().copied().flatten().collect::<Vec<_>>()),
                    Some(lists.iter().map(Option::is_some).collect::<NullBuffer>()),
                ))
            }
            Self::Struct(fields) => {
                let rows: Vec<_> = pick!(Struct, fields => fields).collect();
                let children = fields.iter().enumerate().map(|(at, field)| {
                    array_of(field, rows.iter().map(|&row| row?.get(at).map(|(_, value)| value)))
                });
                Arc::new(StructArray::new(
                    arrow_fields(fields),
                    children.collect(),
                    Some(rows.iter().map(Option::is_some).collect::<NullBuffer>()),
                ))
            }
        }
    }

    fn primitives<T: ArrowPrimitiveType>(&self, values: impl Iterator<Item = Option<T::Native>>) -> ArrayRef {
        Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(self.arrow()))
    }

    /// The value at `row` of `array`.
    ///
    /// # Panics
    /// If the array is not of this type's [Arrow type](Self::arrow), or is shorter.
    pub fn value_at(&self, array: &dyn Array, row: usize) -> Value {
        if array.is_null(row) {
            return Value::Null;
        }
        match self {
            Self::String => Value::String(array.as_string::<i32>().value(row).to_owned()),
            Self::Json => Value::Json(array.as_string::<i32>().value(row).to_owned()),
            Self::Int64 => Value::Int64(array.as_primitive::<Int64Type>().value(row)),
            Self::Float64 => Value::Float64(array.as_primitive::<Float64Type>().value(row)),
            Self::Numeric => Value::Numeric(array.as_primitive::<Decimal128Type>().value(row)),
            Self::Decimal { scale, .. } => {
                Value::Decimal(array.as_primitive::<Decimal128Type>().value(row), *scale)
            }
            Self::Bool => Value::Bool(array.as_boolean().value(row)),
            Self::Date => Value::Date(array.as_primitive::<Date32Type>().value(row)),
            Self::Time => Value::Time(array.as_primitive::<Time64MicrosecondType>().value(row)),
            Self::Datetime => Value::Datetime(array.as_primitive::<TimestampMicrosecondType>().value(row)),
            Self::Timestamp => Value::Timestamp(array.as_primitive::<TimestampMicrosecondType>().value(row)),
            Self::Bytes => Value::Bytes(array.as_binary::<i32>().value(row).to_vec()),
            Self::Array(item) => {
                let items = array.as_list::<i32>().value(row);
                Value::Array((0..items.len()).map(|at| item.value_at(&items, at)).collect())
            }
            Self::Struct(fields) => {
                let children = fields.iter().zip(array.as_struct().columns());
                Value::Struct(
                    children.map(|(f, child)| (f.name.clone(), f.ty.value_at(child, row))).collect(),
                )
            }
        }
    }
}
