//! PostgreSQL's types and ours.
//!
//! JSON is `json`, because `jsonb` would rewrite it. A struct is `json` too, and so is an array whose
//! items JSON cannot spell as PostgreSQL does; a comment on the column then keeps its type.

use arrow_array::{Array, cast::AsArray};
use mergeline_core::data::{Bound, Column, ColumnType, Value};
use tokio_postgres::types::Type;

/// What a column's comment starts with if it gives the column's type.
pub(super) const TYPE_COMMENT: &str = "mergeline:";

/// The name as `format_type` prints it.
pub(super) fn name(ty: &ColumnType) -> String {
    let scalar = match ty {
        ColumnType::String => "text",
        ColumnType::Int64 => "bigint",
        ColumnType::Float64 => "double precision",
        ColumnType::Numeric => "numeric(38,9)",
        ColumnType::Decimal { .. } => return ty.to_string(),
        ColumnType::Bool => "boolean",
        ColumnType::Date => "date",
        ColumnType::Time => "time without time zone",
        ColumnType::Datetime => "timestamp without time zone",
        ColumnType::Timestamp => "timestamp with time zone",
        ColumnType::Bytes => "bytea",
        _ => return array_item(ty).map_or("json".into(), |(item, _)| format!("{}[]", name(item))),
    };
    scalar.into()
}

/// The item's type and the server's, if `ty` is stored as one of the server's own arrays.
pub(super) fn array_item(ty: &ColumnType) -> Option<(&ColumnType, Type)> {
    let ColumnType::Array(item) = ty else { return None };
    if item.digits().is_some() {
        return Some((item, Type::NUMERIC));
    }
    RESULT_TYPES
        .into_iter()
        .find(|(_, ours)| ours == &**item && !matches!(ours, ColumnType::Bytes | ColumnType::Json))
        .map(|(theirs, _)| (&**item, theirs))
}

/// The first entry for each of our types is the one that we create.
const RESULT_TYPES: [(Type, ColumnType); 15] = [
    (Type::TEXT, ColumnType::String),
    (Type::INT8, ColumnType::Int64),
    (Type::FLOAT8, ColumnType::Float64),
    (Type::NUMERIC, ColumnType::Numeric),
    (Type::BOOL, ColumnType::Bool),
    (Type::DATE, ColumnType::Date),
    (Type::TIME, ColumnType::Time),
    (Type::TIMESTAMP, ColumnType::Datetime),
    (Type::TIMESTAMPTZ, ColumnType::Timestamp),
    (Type::BYTEA, ColumnType::Bytes),
    (Type::JSON, ColumnType::Json),
    (Type::JSONB, ColumnType::Json),
    (Type::INT2, ColumnType::Int64),
    (Type::INT4, ColumnType::Int64),
    (Type::FLOAT4, ColumnType::Float64),
];

/// The type of a column in a user's query. Any other is shown as the server writes it.
pub(super) fn of_result(ty: &Type) -> ColumnType {
    RESULT_TYPES.into_iter().find(|(theirs, _)| theirs == ty).map_or(ColumnType::String, |(_, ours)| ours)
}

/// A table's column. A type with no counterpart, such as an enum, travels as text.
pub(super) fn column(column: String, native: &str, comment: Option<&str>) -> Column {
    let noted = comment
        .and_then(|comment| comment.strip_prefix(TYPE_COMMENT)?.parse().ok())
        .filter(|_| native == "json");
    let (ty, bounds) = noted
        .map(|ty| (ty, Vec::new()))
        .or_else(|| parse(native))
        .unwrap_or((ColumnType::String, Vec::new()));
    if name(&ty) == native {
        Column::new(column, ty)
    } else {
        Column::new(column, ty).with_native(native, bounds)
    }
}

fn parse(native: &str) -> Option<(ColumnType, Vec<Bound>)> {
    if let Some(item) = native.strip_suffix("[]") {
        let (item, bounds) = parse(item).unwrap_or((ColumnType::String, Vec::new()));
        return Some((ColumnType::Array(Box::new(item)), bounds)).filter(|(ty, _)| array_item(ty).is_some());
    }
    // `timestamp(3) with time zone` has its modifier in the middle.
    let mut pieces = native.split(['(', ')']);
    let (head, modifier, tail) =
        (pieces.next()?, pieces.next().unwrap_or_default(), pieces.next().unwrap_or_default());
    let numbers: Vec<u32> = modifier.split(',').filter_map(|number| number.parse().ok()).collect();
    let (ty, bound) = match (format!("{head}{tail}").as_str(), &numbers[..]) {
        ("smallint", _) => (ColumnType::Int64, Some(Bound::Integer(i16::MIN.into(), i16::MAX.into()))),
        ("integer", _) => (ColumnType::Int64, Some(Bound::Integer(i32::MIN.into(), i32::MAX.into()))),
        ("real", _) => (ColumnType::Float64, Some(Bound::Float32)),
        ("numeric", &[precision, scale]) => return Some(ColumnType::of_stored_decimal(precision, scale)),
        ("numeric", _) => (ColumnType::Numeric, None),
        ("uuid", _) => (ColumnType::String, Some(Bound::Uuid)),
        ("jsonb", _) => (ColumnType::Json, None),
        ("character varying" | "character", _) => {
            (ColumnType::String, numbers.first().map(|&n| Bound::Length(n as usize)))
        }
        (plain, _) => (
            ColumnType::scalars().find(|ty| name(ty) == plain)?,
            numbers.first().map(|&n| Bound::SecondDigits(n)),
        ),
    };
    Some((ty, bound.into_iter().collect()))
}

/// A value from the server's text. One that our type cannot hold, such as `infinity`, stays text.
pub(super) fn decode(text: Option<&str>, ty: &ColumnType) -> Value {
    let Some(text) = text else { return Value::Null };
    let value = match text.strip_prefix("\\x").filter(|_| *ty == ColumnType::Bytes) {
        Some(hex) => from_hex(hex).map(Value::Bytes),
        None => Value::parse(text, ty),
    };
    value.unwrap_or_else(|| Value::String(text.to_owned()))
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}

/// The sink's [`ValueCheck`](mergeline_core::sink::ValueCheck).
pub(super) fn texts_with_nul(column: &Column, _: bool, values: &dyn Array) -> Vec<(usize, String)> {
    // One look at the whole buffer clears almost every batch.
    let texts = values.as_list_opt::<i32>().map_or(values, |list| list.values()).as_string_opt::<i32>();
    if !texts.is_some_and(|texts| texts.value_data().contains(&0)) {
        return Vec::new();
    }
    let rows = (0..values.len()).filter(|&row| has_nul(&column.ty.value_at(values, row)));
    rows.map(|row| (row, "holds a NUL character, which PostgreSQL cannot store".into())).collect()
}

fn has_nul(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_nul),
        _ => value.as_str().is_some_and(|text| text.contains('\0')),
    }
}
