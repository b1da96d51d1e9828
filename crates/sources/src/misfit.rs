//! Why a value does not fit its column. Only bad rows come here, so it is thorough and need not be quick.

use std::ops::Range;

use mergeline_core::{
    data::{Column, ColumnType, same_name, text},
    quoted,
    source::{BadRow, Record},
};
use serde::de::IgnoredAny;

use crate::{
    hints::Context,
    infer::{best, classify},
    limits::passed_by_document,
    notation::{is_local_number, is_year_last_date},
};

/// What is wrong with a record.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) reason: String,
    pub(crate) hint: Option<String>,
    /// The column whose value is at fault, if one is.
    pub(crate) column: Option<String>,
}

impl Fault {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), hint: None, column: None }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Explains why `column` cannot hold `value`.
    pub(crate) fn misfit(column: &Column, value: &str, context: &Context) -> Self {
        Self::because(column, value, cause(&column.ty, value.trim(), context))
    }

    /// Says that `column` cannot hold `value`. The reason of `cause` goes on from the value, as in "is odd".
    pub(crate) fn because(column: &Column, value: &str, cause: Self) -> Self {
        let (name, ty, value) = (quoted(&column.name), &column.ty, quoted(value));
        let reason = format!("column {name} is {ty}, but {value} {}", cause.reason);
        Self { reason, column: Some(column.name.clone()), ..cause }
    }

    pub(crate) fn of_record(self, record: Record) -> BadRow {
        let mut row = BadRow::new(record, self.reason, self.hint);
        row.column = self.column;
        row
    }
}

const FAR: &str = "is outside the years 1 to 9999";
/// The wall times that are within those years in any zone.
const INNER_DAYS: Range<i64> = *text::INSTANTS.start() + text::DAY..*text::INSTANTS.end() - text::DAY;

fn cause(ty: &ColumnType, value: &str, context: &Context) -> Fault {
    let particular = match ty {
        ColumnType::Int64 | ColumnType::Float64 | ColumnType::Numeric => number_cause(ty, value, context),
        ColumnType::Date | ColumnType::Time | ColumnType::Datetime | ColumnType::Timestamp => {
            temporal_cause(ty, value, context)
        }
        ColumnType::Bytes => Some(Fault::new("is not base64")),
        ColumnType::Json | ColumnType::Array(_) | ColumnType::Struct(_) => document_cause(ty, value, context),
        _ => None,
    };
    particular.unwrap_or_else(|| match best(classify(value, context.notation, &mut String::new())) {
        Some(other) if other == *ty => Fault::new("is out of its range"),
        Some(other) => Fault::new(format!("looks like {other}")),
        None if value.starts_with(['{', '[']) => Fault::new("looks like json"),
        None if text::is_null_word(value) => {
            Fault::new("looks like string").with_hint(context.for_null_word(value))
        }
        None => Fault::new("looks like string"),
    })
}

fn number_cause(ty: &ColumnType, value: &str, context: &Context) -> Option<Fault> {
    let scratch = &mut String::new();
    let number = context.notation.number(value, scratch).filter(|number| number.parse::<f64>().is_ok());
    match number {
        None if is_local_number(value) => {
            let notation = if context.notation.decimal_comma { " with a decimal comma" } else { "" };
            let fault = Fault::new(format!("is not a plain number{notation}"));
            Some(fault.with_hint(context.for_local_number(value, ty)))
        }
        Some(number) if number.contains(|c: char| c.is_ascii_digit()) => match ty {
            ColumnType::Numeric => Some(Fault::new("has more than 29 digits before the point or 9 after it")),
            ColumnType::Float64 => Some(Fault::new("would lose digits")),
            _ if number.parse::<i128>().is_ok() => Some(Fault::new("is out of its range")),
            _ => None,
        },
        _ => None,
    }
}

fn temporal_cause(ty: &ColumnType, value: &str, context: &Context) -> Option<Fault> {
    let scratch = &mut String::new();
    let value = context.notation.moment(value, scratch);
    let fraction = value.rsplit_once('.').filter(|(time, _)| time.contains(':')).map_or("", |(_, rest)| rest);
    if fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0') {
        return Some(Fault::new("is not a whole number of microseconds"));
    }
    match (ty, text::parse_moment(value)) {
        (ColumnType::Timestamp, Some((wall, _))) if !INNER_DAYS.contains(&wall) => Some(Fault::new(FAR)),
        (ColumnType::Timestamp, Some(_)) => Some(
            Fault::new(format!("is a time that clocks in {} skip or show twice", context.notation.zone))
                .with_hint("write it with its offset, or check `source.timezone`"),
        ),
        (ColumnType::Time, _) | (_, Some(_)) => None,
        _ if is_far(value) => Some(Fault::new(FAR)),
        _ if !value.contains(|c: char| c.is_ascii_digit()) => None,
        _ if value.get(..10).is_some_and(is_iso_shaped) => Some(Fault::new("is not a valid date or time")),
        _ if context.notation.date_format.is_some() => {
            Some(Fault::new("does not match `source.date_format`"))
        }
        _ if is_year_last_date(value) => {
            Some(Fault::new("does not start with the year").with_hint(context.for_date(value, ty)))
        }
        _ => {
            let other =
                best(classify(value, context.notation, &mut String::new())).unwrap_or(ColumnType::String);
            Some(Fault::new(format!("looks like {other}")).with_hint(context.for_date(value, ty)))
        }
    }
}

/// Whether `date` is as a year before 1 or after 9999 is written.
fn is_far(date: &str) -> bool {
    date.contains("infinity")
        || date.starts_with("0000-")
        || date.starts_with(['+', '-']) && date[1..].contains('-')
}

fn is_iso_shaped(date: &str) -> bool {
    date.bytes()
        .enumerate()
        .all(|(at, byte)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() })
}

fn document_cause(ty: &ColumnType, value: &str, context: &Context) -> Option<Fault> {
    if let Some(limit) = passed_by_document(value, ty) {
        return Some(Fault::new(limit));
    }
    if serde_json::from_str::<IgnoredAny>(value).is_err() {
        return Some(Fault::new("is not JSON"));
    }
    let unknown = serde_json::from_str(value).ok().and_then(|json| unknown_field(ty, &json));
    match unknown {
        Some(name) => Some(
            Fault::new(format!("has the unknown field {}", quoted(name)))
                .with_hint(context.for_unknown_field()),
        ),
        None => value.starts_with(['{', '[']).then(|| Fault::new("holds a value of another type")),
    }
}

fn unknown_field(ty: &ColumnType, json: &serde_json::Value) -> Option<String> {
    match ty {
        ColumnType::Array(item) => json.as_array()?.iter().find_map(|json| unknown_field(item, json)),
        ColumnType::Struct(fields) => json.as_object()?.iter().find_map(|(name, json)| {
            match fields.iter().find(|field| same_name(&field.name, name)) {
                Some(field) => unknown_field(&field.ty, json),
                None => (!json.is_null()).then(|| name.clone()),
            }
        }),
        _ => None,
    }
}
