//! A column of cells as an Arrow array. The common types go there with no stop on the way.

use std::sync::Arc;

use mergeline_core::{
    arrow::{
        ArrayRef,
        array::{
            ArrowPrimitiveType, StringArray,
            builder::{BinaryBuilder, PrimitiveBuilder},
            types::{Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType},
        },
    },
    data::{ColumnType, Value},
};

use super::block::Cell;
use crate::field::{Encoding, Field};

/// The `cells` as a `ty`. Each that does not fit is left NULL, and its row is passed to `misfit`.
pub(super) fn array<'a>(
    cells: impl ExactSizeIterator<Item = Cell<'a>> + Clone,
    field: &Field,
    ty: &ColumnType,
    misfit: &mut dyn FnMut(usize),
) -> ArrayRef {
    if let (Encoding::Text, ColumnType::String, ColumnType::String) = (field.encoding, &field.ty, ty)
        && let Some(texts) = texts(cells.clone())
    {
        return Arc::new(texts);
    }
    let values = cells.enumerate().map(|(row, cell)| match cell {
        Cell::Value(bytes) => field.value_as(bytes, ty).unwrap_or_else(|| {
            misfit(row);
            Value::Null
        }),
        _ => Value::Null,
    });
    match ty {
        ColumnType::Int64 => primitives::<Int64Type>(values, ty, Value::as_i64),
        ColumnType::Float64 => primitives::<Float64Type>(values, ty, |value| match *value {
            Value::Float64(x) => Some(x),
            _ => None,
        }),
        ColumnType::Numeric | ColumnType::Decimal { .. } => {
            primitives::<Decimal128Type>(values, ty, |value| Some(value.unscaled()?.0))
        }
        ColumnType::Date => primitives::<Date32Type>(values, ty, |value| match *value {
            Value::Date(days) => Some(days),
            _ => None,
        }),
        ColumnType::Datetime | ColumnType::Timestamp => {
            primitives::<TimestampMicrosecondType>(values, ty, |value| match *value {
                Value::Datetime(micros) | Value::Timestamp(micros) => Some(micros),
                _ => None,
            })
        }
        _ => ty.array(&values.collect::<Vec<_>>().iter().collect::<Vec<_>>()),
    }
}

/// The cells as they are, if all are UTF-8, which is far quicker to check at once.
fn texts<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>> + Clone) -> Option<StringArray> {
    let cells = cells.map(|cell| if let Cell::Value(bytes) = cell { Some(bytes) } else { None });
    let mut builder =
        BinaryBuilder::with_capacity(cells.len(), cells.clone().flatten().map(<[u8]>::len).sum());
    builder.extend(cells);
    StringArray::try_from_binary(builder.finish()).ok()
}

fn primitives<T: ArrowPrimitiveType>(
    values: impl ExactSizeIterator<Item = Value>,
    ty: &ColumnType,
    native: impl Fn(&Value) -> Option<T::Native>,
) -> ArrayRef {
    let mut builder = PrimitiveBuilder::<T>::with_capacity(values.len()).with_data_type(ty.arrow());
    values.for_each(|value| builder.append_option(native(&value)));
    Arc::new(builder.finish())
}
