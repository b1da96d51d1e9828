//! Typed values of binary formats as text, with every digit. They are then read as a CSV field would be.

use std::fmt::{Display, Write};

use mergeline_core::data::{Value, text};
use num_bigint::BigInt;

pub(crate) const NANOS_IN_A_DAY: i128 = text::DAY as i128 * 1_000;
/// No decimal that could be stored is near this long, and spelling one takes quadratic time.
const LONGEST_DECIMAL: usize = 1_000;

/// A narrow float as the decimal that it shows: 0.1, not 0.10000000149.
pub(crate) fn widened(float: f32) -> Value {
    Value::Float64(float.to_string().parse().unwrap_or(float.into()))
}

/// Appends the decimal whose digits are the signed, big-endian integer `bytes`, unless it is absurdly long.
pub(crate) fn write_decimal_bytes(bytes: &[u8], scale: i64, out: &mut String) -> Option<()> {
    if bytes.len().max(scale.unsigned_abs() as usize) > LONGEST_DECIMAL {
        return None;
    }
    let unscaled =
        BigInt::from_signed_bytes_be(bytes) * BigInt::from(10).pow(scale.min(0).unsigned_abs() as u32);
    text::write_decimal(out, unscaled, scale.max(0) as usize);
    Some(())
}

/// Appends a moment, and then `zone`. Writers mark infinity with a count that is beyond any calendar.
pub(crate) fn write_moment(nanos: i128, zone: &str, out: &mut String) {
    let days = nanos.div_euclid(NANOS_IN_A_DAY).clamp(i32::MIN.into(), i32::MAX.into());
    text::write_date(out, days as i32);
    if !out.ends_with("infinity") {
        out.push('T');
        write_time(nanos.rem_euclid(NANOS_IN_A_DAY), out);
        out.push_str(zone);
    }
}

/// A time outside the day is written so that no parser takes it.
pub(crate) fn write_time(nanos: i128, out: &mut String) {
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let (seconds, fraction) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    write(out, format_args!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    if fraction != 0 {
        out.push_str(format!(".{fraction:09}").trim_end_matches('0'));
    }
}

/// Appends `count` items, between brackets and with commas.
pub(crate) fn write_each(
    [open, close]: [char; 2],
    count: usize,
    out: &mut String,
    mut item: impl FnMut(usize, &mut String),
) {
    out.push(open);
    for at in 0..count {
        out.push_str(if at > 0 { "," } else { "" });
        item(at, out);
    }
    out.push(close);
}

/// Appends the `name` of an object's member, and the colon after it.
pub(crate) fn write_key(name: &str, out: &mut String) {
    write_string(out, |out| out.push_str(name));
    out.push(':');
}

/// Appends what `content` writes, as a JSON string.
pub(crate) fn write_string(out: &mut String, content: impl FnOnce(&mut String)) {
    let mut text = String::new();
    content(&mut text);
    write(out, serde_json::Value::String(text));
}

pub(crate) fn write(out: &mut String, value: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(out, "{value}");
}
