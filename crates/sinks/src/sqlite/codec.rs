//! Our types in SQLite's five storage classes.
//!
//! Times are text as SQLite's own date functions write it, in UTC. A numeric is an INTEGER or a REAL
//! where that is exact, and otherwise text. Arrays and structs are JSON text.

use mergeline_core::data::{
    ColumnType, Value,
    text::{self, NUMERIC_SCALE},
};
use rusqlite::types::{Value as Stored, ValueRef};

/// The digits that a REAL always gives back.
pub(super) const REAL_DIGITS: u32 = 15;

/// The declared type of a column. It names our type, and also gives the right affinity.
pub(super) fn declaration(ty: &ColumnType) -> String {
    match ty {
        ColumnType::String => "TEXT".into(),
        ColumnType::Int64 => "INTEGER".into(),
        ColumnType::Float64 => "REAL".into(),
        // BLOB means no affinity, so that long numbers are not rounded to REAL.
        ColumnType::Numeric => "NUMERIC BLOB".into(),
        ColumnType::Decimal { precision, scale } => format!("NUMERIC BLOB({precision},{scale})"),
        ColumnType::Bool => "BOOLEAN".into(),
        ColumnType::Bytes => "BLOB".into(),
        ColumnType::Json => "JSON TEXT".into(),
        ColumnType::Array(_) | ColumnType::Struct(_) => {
            format!("\"{}\"", ty.to_string().replace('"', "\"\""))
        }
        time => time.to_string().to_uppercase(),
    }
}

/// Whether SQLite turns text that looks like a number into one, in a column declared so.
pub(super) fn has_numeric_affinity(declaration: &str) -> bool {
    !["CHAR", "CLOB", "TEXT", "BLOB"].iter().any(|word| declaration.to_uppercase().contains(word))
}

/// A decimal as a number, if one holds it exactly.
pub(super) fn number(decimal: &Value) -> Option<Stored> {
    const UNIT: i64 = 10_i64.pow(NUMERIC_SCALE);
    const LIMIT: u64 = 10_u64.pow(REAL_DIGITS);
    match decimal.unscaled().map(|(digits, scale)| (i64::try_from(digits), scale))? {
        (Ok(small), NUMERIC_SCALE) if small % UNIT == 0 => return Some(Stored::Integer(small / UNIT)),
        // Both operands are exact, so the quotient is the nearest REAL.
        (Ok(small), NUMERIC_SCALE) if small.unsigned_abs() < LIMIT => {
            return Some(Stored::Real(small as f64 / UNIT as f64));
        }
        _ => {}
    }
    let written = decimal.to_string();
    let digits = written.replace(['-', '.'], "").trim_matches('0').len();
    match written.parse() {
        Ok(integer) => Some(Stored::Integer(integer)),
        _ => written.parse().ok().filter(|_| digits <= REAL_DIGITS as usize).map(Stored::Real),
    }
}

pub(super) fn encode(value: &Value) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Int64(n) => Stored::Integer(*n),
        Value::Bool(flag) => Stored::Integer(i64::from(*flag)),
        // SQLite would turn a NaN into NULL, so it falls through to text.
        Value::Float64(x) if !x.is_nan() => Stored::Real(*x),
        Value::Numeric(_) | Value::Decimal(..) => {
            number(value).unwrap_or_else(|| Stored::Text(value.to_string()))
        }
        Value::Bytes(bytes) => Stored::Blob(bytes.clone()),
        Value::Datetime(micros) | Value::Timestamp(micros) => {
            let mut written = String::new();
            text::write_datetime(&mut written, *micros, ' ');
            Stored::Text(written)
        }
        _ => Stored::Text(value.to_string()),
    }
}

/// A stored value as a `ty`. Any column can hold anything, so one that is no `ty` is given as it is.
pub(super) fn decode(stored: ValueRef<'_>, ty: &ColumnType) -> Value {
    match stored {
        ValueRef::Integer(_) | ValueRef::Real(_) if *ty == ColumnType::String => as_it_is(stored),
        _ => convert(stored, ty).unwrap_or_else(|| as_it_is(stored)),
    }
}

/// A stored value as a `ty`, if it is exactly one.
pub(super) fn convert(stored: ValueRef<'_>, ty: &ColumnType) -> Option<Value> {
    match (stored, ty) {
        (ValueRef::Null, _) | (ValueRef::Blob(_), ColumnType::Bytes) => Some(as_it_is(stored)),
        (ValueRef::Integer(n), ColumnType::Int64) => Some(Value::Int64(n)),
        (ValueRef::Real(x), ColumnType::Float64) => Some(Value::Float64(x)),
        (ValueRef::Blob(_), _) | (_, ColumnType::Bytes) => None,
        (ValueRef::Text(bytes), _) => Value::parse(str::from_utf8(bytes).ok()?, ty),
        _ => Value::parse(&as_it_is(stored).to_string(), ty),
    }
}

fn as_it_is(stored: ValueRef<'_>) -> Value {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) => Value::Int64(n),
        ValueRef::Real(x) => Value::Float64(x),
        ValueRef::Text(bytes) => Value::String(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numeric_is_a_number_only_where_that_is_exact() {
        let cases = [
            ("12.50", Stored::Real(12.5)),
            ("9223372036854775807", Stored::Integer(i64::MAX)),
            ("-1234567890123.45", Stored::Real(-1_234_567_890_123.45)),
            ("1e25", Stored::Real(1e25)),
            ("1234567.123456789", Stored::Text("1234567.123456789".into())),
        ];
        for (text, stored) in cases {
            let value = Value::parse(text, &ColumnType::Numeric).unwrap();
            assert_eq!(encode(&value), stored);
            assert_eq!(decode((&stored).into(), &ColumnType::Numeric), value);
        }
    }
}
