//! Values from and to JSON. Numbers are read from their text, so no digit passes through a float.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{ColumnType, Value, same_name};

impl Value {
    /// Reads one JSON value as a `ty`, if it fits without change. A struct's absent fields are NULL;
    /// a field that the struct lacks does not fit. Timestamps that name no zone are in `zone`.
    pub fn from_json(json: &str, ty: &ColumnType, zone: Tz) -> Option<Self> {
        match (json.as_bytes().first()?, ty) {
            _ if json == "null" => Some(Self::Null),
            (_, ColumnType::Json) => Self::parse(json, ty),
            (b'[', ColumnType::Array(item)) => {
                let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                let items = items.iter().map(|raw| Self::from_json(raw.get(), item, zone));
                items.collect::<Option<_>>().map(Self::Array)
            }
            (b'{', ColumnType::Struct(fields)) => {
                let mut values: Vec<Option<Self>> = vec![None; fields.len()];
                for (name, raw) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()? {
                    match fields.iter().position(|field| same_name(&field.name, &name)) {
                        Some(at) if values[at].is_none() => {
                            values[at] = Some(Self::from_json(raw.get(), &fields[at].ty, zone)?);
                        }
                        None if raw.get() == "null" => {}
                        _ => return None,
                    }
                }
                let named = fields.iter().zip(values);
                Some(Self::Struct(named.map(|(f, v)| (f.name.clone(), v.unwrap_or(Self::Null))).collect()))
            }
            (b'[' | b'{', _) | (_, ColumnType::Array(_) | ColumnType::Struct(_)) => None,
            (b'"', _) => Self::parse_in(&serde_json::from_str::<String>(json).ok()?, ty, zone),
            (_, ColumnType::Bytes) => None,
            _ => Self::parse_in(json, ty, zone),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Int64(n) => serializer.serialize_i64(*n),
            Self::Float64(x) if x.is_finite() => serializer.serialize_f64(*x),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Json(text) => match serde_json::from_str::<&RawValue>(text) {
                Ok(raw) => raw.serialize(serializer),
                Err(_) => serializer.serialize_str(text),
            },
            Self::Array(items) => serializer.collect_seq(items),
            Self::Struct(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
            other => serializer.collect_str(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_values_keep_every_digit() {
        let ty = "struct<n array<numeric>, doc json, x float64, absent bool>".parse().unwrap();
        let json = r#"{"X":"NaN","n":[12345678901234567.123456789],"doc":[1e400]}"#;
        assert_eq!(
            Value::parse(json, &ty).unwrap().to_string(),
            r#"{"n":["12345678901234567.123456789"],"doc":[1e400],"x":"NaN","absent":null}"#
        );
        assert_eq!(Value::parse(r#"{"other":1}"#, &ty), None);
    }
}
