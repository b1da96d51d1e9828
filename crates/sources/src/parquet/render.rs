//! Parquet values as text and as JSON, with every digit.

use arrow_array::{Array, ArrayRef, cast::AsArray, downcast_integer_array, types::*};
use arrow_schema::{DataType, TimeUnit};
use mergeline_core::data::{Value, text};

use super::node::Node;
use crate::spelling::{
    NANOS_IN_A_DAY, widened, write, write_each, write_key, write_moment, write_string, write_time,
};

/// Appends the value at `row`, which is not NULL, as a CSV field would have it.
pub(super) fn write_text(node: &Node, array: &dyn Array, row: usize, out: &mut String) {
    match node {
        Node::Plain(_) | Node::Decimal(..) => write_plain(array, row, out),
        Node::Text | Node::Json => out.push_str(array.as_string_view().value(row)),
        Node::Bytes => write(out, Value::Bytes(bytes_at(array, row).to_vec())),
        Node::Uuid => {
            for (at, byte) in bytes_at(array, row).iter().enumerate() {
                let dash = if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                write(out, format_args!("{dash}{byte:02x}"));
            }
        }
        Node::Int96 => write_moment(int96_nanos(bytes_at(array, row)), "Z", out),
        _ => write_json(node, array, row, out),
    }
}

/// Appends the value at `row` as JSON.
pub(super) fn write_json(node: &Node, array: &dyn Array, row: usize, out: &mut String) {
    match node {
        _ if array.is_null(row) => out.push_str("null"),
        Node::Null | Node::Unsupported => out.push_str("null"),
        Node::List(item) => {
            let items = array.as_list::<i32>().value(row);
            write_each(['[', ']'], items.len(), out, |at, out| write_json(item, &items, at, out));
        }
        Node::Struct(fields) => write_object(fields, array.as_struct().columns(), row, out),
        Node::Map(key, value) => {
            let entries = array.as_map().value(row);
            write_each(['{', '}'], entries.len(), out, |at, out| {
                write_string(out, |out| write_text(key, entries.column(0), at, out));
                out.push(':');
                write_json(value, entries.column(1), at, out);
            });
        }
        _ => {
            let start = out.len();
            write_text(node, array, row, out);
            let may_be_json = matches!(node, Node::Plain(_) | Node::Decimal(..) | Node::Json);
            if !(may_be_json && serde_json::from_str::<serde::de::IgnoredAny>(&out[start..]).is_ok()) {
                let text = out.split_off(start);
                write_string(out, |out| out.push_str(&text));
            }
        }
    }
}

/// Appends a JSON object of the values at `row`.
pub(super) fn write_object(fields: &[(String, Node)], arrays: &[ArrayRef], row: usize, out: &mut String) {
    write_each(['{', '}'], fields.len(), out, |at, out| {
        let (name, node) = &fields[at];
        write_key(name, out);
        write_json(node, &arrays[at], row, out);
    });
}

pub(super) fn bytes_at(array: &dyn Array, row: usize) -> &[u8] {
    match array.data_type() {
        DataType::BinaryView => array.as_binary_view().value(row),
        _ => array.as_fixed_size_binary().value(row),
    }
}

pub(super) fn int96_nanos(bytes: &[u8]) -> i128 {
    const JULIAN_DAY_OF_1970: i128 = 2_440_588;
    let nanos = bytes.first_chunk().map_or(0, |nanos| i64::from_le_bytes(*nanos));
    let day = bytes.last_chunk().map_or(0, |day| i32::from_le_bytes(*day));
    (i128::from(day) - JULIAN_DAY_OF_1970) * NANOS_IN_A_DAY + i128::from(nanos)
}

fn write_plain(array: &dyn Array, row: usize, out: &mut String) {
    fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
        array.as_primitive::<T>().value(row)
    }
    downcast_integer_array!(
        array => write(out, array.value(row)),
        DataType::Boolean => write(out, array.as_boolean().value(row)),
        DataType::Float16 => write(out, widened(at::<Float16Type>(array, row).to_f32())),
        DataType::Float32 => write(out, widened(at::<Float32Type>(array, row))),
        DataType::Float64 => write(out, Value::Float64(at::<Float64Type>(array, row))),
        DataType::Decimal128(_, scale) => text::write_decimal(out, at::<Decimal128Type>(array, row), *scale as usize),
        DataType::Decimal256(_, scale) => text::write_decimal(out, at::<Decimal256Type>(array, row), *scale as usize),
        DataType::Date32 => text::write_date(out, at::<Date32Type>(array, row)),
        DataType::Time32(_) => write_time(nanos(at::<Time32MillisecondType>(array, row).into(), 1_000_000), out),
        DataType::Time64(TimeUnit::Microsecond) => write_time(nanos(at::<Time64MicrosecondType>(array, row), 1_000), out),
        DataType::Time64(_) => write_time(nanos(at::<Time64NanosecondType>(array, row), 1), out),
        DataType::Timestamp(unit, zone) => {
            let (counts, unit) = moments(array, *unit);
            write_moment(nanos(counts[row], unit.into()), if zone.is_some() { "Z" } else { "" }, out);
        }
        other => write(out, other),
    )
}

fn nanos(count: i64, nanos_in_each: i128) -> i128 {
    i128::from(count) * nanos_in_each
}

/// The counts of a timestamp array, and the nanoseconds in each.
pub(super) fn moments(array: &dyn Array, unit: TimeUnit) -> (&[i64], i64) {
    match unit {
        TimeUnit::Second => (array.as_primitive::<TimestampSecondType>().values(), 1_000_000_000),
        TimeUnit::Millisecond => (array.as_primitive::<TimestampMillisecondType>().values(), 1_000_000),
        TimeUnit::Microsecond => (array.as_primitive::<TimestampMicrosecondType>().values(), 1_000),
        TimeUnit::Nanosecond => (array.as_primitive::<TimestampNanosecondType>().values(), 1),
    }
}
