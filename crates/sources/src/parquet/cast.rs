//! The quick way from a Parquet column to its column type, for the usual pairs of the two.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, PrimitiveArray, StringArray, cast::AsArray, downcast_integer_array,
    types::*,
};
use arrow_schema::DataType;
use chrono_tz::Tz;
use mergeline_core::data::{ColumnType, text};

use super::{
    node::Node,
    render::{bytes_at, int96_nanos, moments},
};

/// `array` as a `ty`, if there is a quick way and every value fits.
pub(super) fn cast(node: &Node, array: &ArrayRef, ty: &ColumnType, zone: Tz) -> Option<ArrayRef> {
    match (array.data_type(), ty) {
        (DataType::Boolean, ColumnType::Bool)
        | (DataType::Int64, ColumnType::Int64)
        | (DataType::Float64, ColumnType::Float64) => Some(array.clone()),
        (DataType::Utf8View, ColumnType::String) => {
            Some(Arc::new(StringArray::from_iter(array.as_string_view())))
        }
        (DataType::BinaryView, ColumnType::Bytes) => {
            Some(Arc::new(BinaryArray::from_iter(array.as_binary_view())))
        }
        (_, ColumnType::Int64) => {
            let any = array.as_ref();
            downcast_integer_array!(
                any => map::<Int64Type>(array, ty, |row| i128::from(any.value(row)).try_into().ok()),
                _ => None,
            )
        }
        (DataType::Date32, ColumnType::Date) => {
            let days = array.as_primitive::<Date32Type>().values();
            map::<Date32Type>(array, ty, |row| Some(days[row]).filter(|day| text::DATES.contains(day)))
        }
        (DataType::Decimal128(_, scale), _) if let Some((precision, wanted)) = ty.digits() => {
            let unscaled = array.as_primitive::<Decimal128Type>().values();
            let shift = wanted as i32 - i32::from(*scale);
            let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
            map::<Decimal128Type>(array, ty, |row| {
                let n = unscaled[row];
                let scaled =
                    if shift >= 0 { n.checked_mul(factor) } else { (n % factor == 0).then(|| n / factor) };
                scaled.filter(|n| n.unsigned_abs() < 10_u128.pow(precision))
            })
        }
        (DataType::Timestamp(unit, own_zone), ColumnType::Timestamp | ColumnType::Datetime) => {
            let zone = match (own_zone, ty) {
                (Some(_), ColumnType::Datetime) => return None,
                (None, ColumnType::Timestamp) => zone,
                _ => Tz::UTC,
            };
            let (counts, unit) = moments(array, *unit);
            map::<TimestampMicrosecondType>(array, ty, |row| {
                let count = counts[row];
                let micros =
                    if unit == 1 { whole_micros(count.into()) } else { count.checked_mul(unit / 1_000) };
                text::instant_in(zone, micros.filter(|micros| text::INSTANTS.contains(micros))?)
            })
        }
        (_, ColumnType::Timestamp) if matches!(node, Node::Int96) => {
            map::<TimestampMicrosecondType>(array, ty, |row| {
                whole_micros(int96_nanos(bytes_at(array, row)))
                    .filter(|micros| text::INSTANTS.contains(micros))
            })
        }
        _ => None,
    }
}

fn whole_micros(nanos: i128) -> Option<i64> {
    i64::try_from(nanos / 1_000).ok().filter(|&micros| i128::from(micros) * 1_000 == nanos)
}

/// The array of `value(row)` for each row that is not NULL.
fn map<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    ty: &ColumnType,
    value: impl Fn(usize) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let nulls = array.nulls();
    let mut values = vec![T::Native::default(); array.len()];
    for row in (0..array.len()).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))) {
        values[row] = value(row)?;
    }
    Some(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.cloned()).with_data_type(ty.arrow())))
}
