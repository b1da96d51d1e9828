//! One value, for results, literals and other places where speed does not matter.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono_tz::Tz;

use super::{ColumnType, text};

/// One value for each column of a result.
pub type Row = Vec<Value>;

/// A value of some [`ColumnType`]. It displays as users write it, and serialises as `show` prints it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Null,
    /// Text.
    String(String),
    /// An integer.
    Int64(i64),
    /// A float.
    Float64(f64),
    /// A decimal, times 10⁹.
    Numeric(i128),
    /// A decimal's digits, and how many of them follow the point.
    Decimal(i128, u8),
    /// True or false.
    Bool(bool),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Wall-clock microseconds since 1970.
    Datetime(i64),
    /// Microseconds since 1970 in UTC.
    Timestamp(i64),
    /// Raw bytes, which are base64 as text.
    Bytes(Vec<u8>),
    /// The text of a JSON document.
    Json(String),
    /// An array's items.
    Array(Vec<Value>),
    /// A struct's fields, in the order of its type.
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// Reads `text` as a `ty`, if it fits without change. Arrays and structs are written as JSON.
    pub fn parse(text: &str, ty: &ColumnType) -> Option<Self> {
        Self::parse_in(text, ty, Tz::UTC)
    }

    /// Like [`parse`](Self::parse), with timestamps that name no zone taken to be in `zone`.
    pub fn parse_in(text: &str, ty: &ColumnType, zone: Tz) -> Option<Self> {
        let trimmed = text.trim();
        match ty {
            ColumnType::String => Some(Self::String(text.to_owned())),
            ColumnType::Int64 => text::parse_int(trimmed).map(Self::Int64),
            ColumnType::Float64 => text::parse_float(trimmed).map(Self::Float64),
            ColumnType::Numeric => text::parse_numeric(trimmed).map(Self::Numeric),
            &ColumnType::Decimal { precision, scale } => {
                text::parse_decimal(trimmed, precision.into(), scale.into()).map(|n| Self::Decimal(n, scale))
            }
            ColumnType::Bool => text::parse_bool(trimmed).map(Self::Bool),
            ColumnType::Date => text::parse_date(trimmed).map(Self::Date),
            ColumnType::Time => text::parse_time(trimmed).map(Self::Time),
            ColumnType::Datetime => text::parse_datetime(trimmed).map(Self::Datetime),
            ColumnType::Timestamp => text::parse_timestamp(trimmed, zone).map(Self::Timestamp),
            ColumnType::Bytes => BASE64_STANDARD.decode(trimmed).ok().map(Self::Bytes),
            ColumnType::Json => serde_json::from_str::<serde::de::IgnoredAny>(trimmed)
                .ok()
                .map(|_| Self::Json(trimmed.into())),
            ColumnType::Array(_) | ColumnType::Struct(_) => Self::from_json(trimmed, ty, zone),
        }
    }

    /// The integer, if this is one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int64(n) = self { Some(*n) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::new();
        match self {
            Self::Null => out.push_str("NULL"),
            Self::String(text) | Self::Json(text) => return f.write_str(text),
            Self::Int64(n) => return n.fmt(f),
            Self::Bool(flag) => return flag.fmt(f),
            Self::Float64(x) if x.is_infinite() => {
                out.push_str(if *x < 0.0 { "-Infinity" } else { "Infinity" })
            }
            Self::Float64(x) => return write!(f, "{x:?}"),
            Self::Numeric(n) => text::write_numeric(&mut out, *n),
            Self::Decimal(n, scale) => text::write_decimal(&mut out, n, (*scale).into()),
            Self::Date(days) => text::write_date(&mut out, *days),
            Self::Time(micros) => text::write_time(&mut out, *micros),
            Self::Datetime(micros) => text::write_datetime(&mut out, *micros, 'T'),
            Self::Timestamp(micros) => {
                text::write_datetime(&mut out, *micros, 'T');
                out.push('Z');
            }
            Self::Bytes(bytes) => BASE64_STANDARD.encode_string(bytes, &mut out),
            Self::Array(_) | Self::Struct(_) => out = serde_json::to_string(self).map_err(|_| fmt::Error)?,
        }
        f.write_str(&out)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(n: i64) -> Self {
        Self::Int64(n)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
