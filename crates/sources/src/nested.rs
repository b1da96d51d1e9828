//! Arrays, structs and bytes in the spellings that the core does not read: PostgreSQL's, and with times that
//! are finer than a microsecond.

use mergeline_core::data::{ColumnType, Value, same_name};
use serde_json::value::RawValue;

use crate::{
    json::object,
    limits::{MAX_NESTED_VALUES, passed_by_document},
    notation::{Notation, without_fine_digits},
    spelling::{write_each, write_key},
};

/// `text` as a `ty`, if it fits without change.
pub(crate) fn read(text: &str, ty: &ColumnType, notation: &Notation) -> Option<Value> {
    match ty {
        ColumnType::Bytes if notation.is_csv && text.starts_with("\\x") => from_hex(&text[2..]),
        ColumnType::Array(item) if notation.is_csv && text.starts_with('{') => {
            let items = postgres_items(text)?.into_iter();
            items
                .map(|text| text.map_or(Some(Value::Null), |text| read(&text, item, notation)))
                .collect::<Option<_>>()
                .map(Value::Array)
        }
        ColumnType::Json | ColumnType::Array(_) | ColumnType::Struct(_)
            if passed_by_document(text, ty).is_some() =>
        {
            None
        }
        _ => Value::parse_in(text, ty, notation.zone).or_else(|| {
            let cut = notation.times.truncates.then(|| truncated(text, ty))?;
            Value::parse_in(&cut, ty, notation.zone)
        }),
    }
}

fn from_hex(hex: &str) -> Option<Value> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let bytes =
        hex.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8));
    bytes.collect::<Option<_>>().map(Value::Bytes)
}

/// The items of an array of one dimension, such as `{a,"b \"c\"",NULL}`.
fn postgres_items(literal: &str) -> Option<Vec<Option<String>>> {
    let (mut rest, mut items) = (literal.strip_prefix('{')?.strip_suffix('}')?.trim(), Vec::new());
    while !rest.is_empty() && items.len() < MAX_NESTED_VALUES {
        let (item, after) = match rest.strip_prefix('"') {
            Some(quoted) => unquoted(quoted).map(|(item, after)| (Some(item), after))?,
            None => {
                let (item, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                let item = Some(item.trim())
                    .filter(|item| !item.is_empty() && !item.contains(['{', '}', '"', '\\']))?;
                ((!item.eq_ignore_ascii_case("NULL")).then(|| item.to_owned()), after)
            }
        };
        items.push(item);
        rest = match after.trim_start() {
            "" => "",
            after => after.strip_prefix(',').map(str::trim_start).filter(|next| !next.is_empty())?,
        };
    }
    rest.is_empty().then_some(items)
}

/// The item that `text` starts with, after its opening quote, and what follows its closing one.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut item, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            '"' => return Some((item, chars.as_str())),
            '\\' => item.push(chars.next()?),
            c => item.push(c),
        }
    }
}

/// `json`, with the digits beyond the microsecond cut from what `ty` takes for times.
pub(crate) fn truncated(json: &str, ty: &ColumnType) -> String {
    let (mut out, mut members) = (String::new(), Vec::new());
    match ty {
        ColumnType::Time | ColumnType::Datetime | ColumnType::Timestamp => {
            return without_fine_digits(json.trim_matches('"'))
                .map_or(json.into(), |cut| json.replace(json.trim_matches('"'), &cut));
        }
        ColumnType::Array(item) if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) => {
            write_each(['[', ']'], items.len(), &mut out, |at, out| {
                out.push_str(&truncated(items[at].get(), item))
            });
        }
        ColumnType::Struct(fields) if object::split(json, &mut members).is_ok() => {
            write_each(['{', '}'], members.len(), &mut out, |at, out| {
                let (name, value) = &members[at];
                let field = fields.iter().find(|field| same_name(&field.name, name));
                write_key(name, out);
                out.push_str(&truncated(value, field.map_or(&ColumnType::Json, |field| &field.ty)));
            });
        }
        _ => out.push_str(json),
    }
    out
}
