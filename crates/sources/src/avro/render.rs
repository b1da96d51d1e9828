//! Avro values as JSON, with every digit.

use apache_avro::{
    schema::{NamesRef, Schema},
    types::Value,
};
use mergeline_core::data::{Value as Ours, text};
use num_bigint::BigInt;
use serde_json::json;

use crate::spelling::{
    widened, write, write_decimal_bytes, write_each, write_key, write_moment, write_string, write_time,
};

const MILLI: i128 = 1_000_000;
const MICRO: i128 = 1_000;

/// Appends `value`. Its `schema`, which may refer to one of `names`, has the scale of a decimal.
pub(super) fn write_json(value: &Value, schema: &Schema, names: &NamesRef, out: &mut String) {
    match (value, schema) {
        (_, Schema::Ref { name }) if let Some(named) = names.get(name) => {
            write_json(value, named, names, out)
        }
        (Value::Union(at, value), Schema::Union(union))
            if let Some(variant) = union.variants().get(*at as usize) =>
        {
            write_json(value, variant, names, out);
        }
        (Value::Array(items), Schema::Array(array)) => {
            write_each(['[', ']'], items.len(), out, |at, out| {
                write_json(&items[at], &array.items, names, out)
            });
        }
        (Value::Record(values), Schema::Record(record)) => {
            let members =
                values.iter().zip(&record.fields).map(|((name, value), field)| (name, value, &field.schema));
            write_object(&members.collect::<Vec<_>>(), names, out);
        }
        (Value::Map(entries), Schema::Map(map)) => {
            // The library forgets their order, and the same map must give the same text in every run.
            let mut members: Vec<_> = entries.iter().map(|(key, value)| (key, value, &*map.types)).collect();
            members.sort_by_key(|(key, ..)| *key);
            write_object(&members, names, out);
        }
        (Value::Null, _) => out.push_str("null"),
        (Value::Boolean(flag), _) => write(out, flag),
        (Value::Int(n), _) => write(out, n),
        (Value::Long(n), _) => write(out, n),
        (Value::Float(x), _) => write(out, json!(widened(*x))),
        (Value::Double(x), _) => write(out, json!(Ours::Float64(*x))),
        (Value::Duration(span), _) => {
            let (months, days, millis) =
                (u32::from(span.months()), u32::from(span.days()), u32::from(span.millis()));
            write(out, json!({"months": months, "days": days, "millis": millis}));
        }
        _ => write_string(out, |out| write_text(value, schema, out)),
    }
}

fn write_object(members: &[(&String, &Value, &Schema)], names: &NamesRef, out: &mut String) {
    write_each(['{', '}'], members.len(), out, |at, out| {
        let (name, value, schema) = members[at];
        write_key(name, out);
        write_json(value, schema, names, out);
    });
}

/// Appends a scalar that JSON has in quotes.
fn write_text(value: &Value, schema: &Schema, out: &mut String) {
    match value {
        Value::String(text) | Value::Enum(_, text) => out.push_str(text),
        Value::Uuid(uuid) => write(out, uuid),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => write(out, Ours::Bytes(bytes.clone())),
        Value::Decimal(digits) if let Schema::Decimal(decimal) = schema => {
            write_decimal(&digits.clone().into(), decimal.scale as i64, out)
        }
        Value::BigDecimal(decimal) => {
            let (digits, scale) = decimal.as_bigint_and_scale();
            write_decimal(&digits, scale, out);
        }
        Value::Date(days) => text::write_date(out, *days),
        Value::TimeMillis(count) => write_time(i128::from(*count) * MILLI, out),
        Value::TimeMicros(count) => write_time(i128::from(*count) * MICRO, out),
        Value::TimestampMillis(count) => write_moment(i128::from(*count) * MILLI, "Z", out),
        Value::TimestampMicros(count) => write_moment(i128::from(*count) * MICRO, "Z", out),
        Value::TimestampNanos(count) => write_moment(i128::from(*count), "Z", out),
        Value::LocalTimestampMillis(count) => write_moment(i128::from(*count) * MILLI, "", out),
        Value::LocalTimestampMicros(count) => write_moment(i128::from(*count) * MICRO, "", out),
        Value::LocalTimestampNanos(count) => write_moment(i128::from(*count), "", out),
        other => write(out, format_args!("{other:?}")),
    }
}

fn write_decimal(digits: &BigInt, scale: i64, out: &mut String) {
    if write_decimal_bytes(&digits.to_signed_bytes_be(), scale, out).is_none() {
        out.push_str("a decimal of over 1,000 digits");
    }
}
