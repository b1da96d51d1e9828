//! What the values of an event mean, by its schema: dates and times come as counts, and decimals as bytes.

use mergeline_core::data::{MAX_NESTING, text};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value as Json, value::RawValue};

use crate::{
    infer::{self, Types},
    json::object::{self, from_base64, member, unquoted},
    spelling::{write_decimal_bytes, write_each, write_key, write_moment, write_string, write_time},
    survey::Shape,
};

/// A schema as Kafka Connect writes it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    r#type: String,
    /// That of the logical type.
    name: Option<String>,
    /// Its name within a struct.
    field: String,
    fields: Vec<Schema>,
    items: Option<Box<Schema>>,
    parameters: Option<Map<String, Json>>,
}

pub(super) enum Kind {
    /// As JSON has it, with no shape of its own.
    Any,
    /// As JSON has it. These types hold it.
    Plain(Types),
    /// A string that holds a JSON document.
    Document,
    Days,
    /// A count since 1970 with no zone, in units of this many nanoseconds.
    Moment(i128),
    /// The same since midnight.
    Clock(i128),
    /// With its precision and scale.
    Decimal(u32, i64),
    /// An object of a decimal's bytes and its scale.
    VariableDecimal,
    Array(Box<Kind>),
    Struct(Vec<(String, Kind)>),
}

/// The fields of the row in an event whose schema is `json`.
pub(super) fn row_fields(json: &str) -> Option<Vec<(String, Kind)>> {
    let envelope: Schema = serde_json::from_str(json).ok()?;
    let mut rows = envelope.fields.iter().filter(|field| matches!(field.field.as_str(), "before" | "after"));
    rows.rfind(|row| !row.fields.is_empty()).map(Schema::kinds)
}

impl Schema {
    fn kinds(&self) -> Vec<(String, Kind)> {
        self.fields.iter().map(|field| (field.field.clone(), field.kind())).collect()
    }

    fn kind(&self) -> Kind {
        let logical = self
            .name
            .as_deref()
            .filter(|name| name.starts_with("io.debezium.") || name.starts_with("org.apache.kafka."));
        match (logical.and_then(|name| name.rsplit('.').next()).unwrap_or_default(), self.r#type.as_str()) {
            ("Date", _) => Kind::Days,
            ("Timestamp", _) => Kind::Moment(1_000_000),
            ("MicroTimestamp", _) => Kind::Moment(1_000),
            ("NanoTimestamp", _) => Kind::Moment(1),
            ("ZonedTimestamp" | "IsoTimestamp", _) => Kind::Plain(infer::TIMESTAMP),
            ("Time", _) => Kind::Clock(1_000_000),
            ("MicroTime", _) => Kind::Clock(1_000),
            ("NanoTime", _) => Kind::Clock(1),
            ("Decimal", _) => {
                Kind::Decimal(self.parameter("connect.decimal.precision"), self.parameter("scale"))
            }
            ("VariableScaleDecimal", _) => Kind::VariableDecimal,
            ("Json", _) => Kind::Document,
            (_, "int8" | "int16" | "int32" | "int64") => {
                Kind::Plain(infer::INT | infer::NUMERIC | infer::FLOAT)
            }
            (_, "float" | "double" | "float32" | "float64") => Kind::Plain(infer::FLOAT),
            (_, "boolean") => Kind::Plain(infer::BOOL),
            (_, "string") => Kind::Plain(infer::TEXT),
            (_, "bytes") => Kind::Plain(infer::BYTES),
            (_, "struct") => Kind::Struct(self.kinds()),
            _ => self.items.as_ref().map_or(Kind::Any, |item| Kind::Array(Box::new(item.kind()))),
        }
    }

    fn parameter<T: std::str::FromStr + Default>(&self, key: &str) -> T {
        let value = self.parameters.as_ref().and_then(|parameters| parameters.get(key));
        value.and_then(|value| value.to_string().trim_matches('"').parse().ok()).unwrap_or_default()
    }
}

impl Kind {
    /// The shape of its values, which lie within `depth` arrays and structs.
    pub(super) fn shape(&self, depth: usize) -> Shape {
        match self {
            Self::Plain(types) => Shape::scalar(*types),
            Self::Days => Shape::scalar(infer::DATE | infer::TIMESTAMP),
            Self::Moment(_) => Shape::scalar(infer::TIMESTAMP),
            Self::Clock(_) => Shape::scalar(infer::TIME),
            Self::Decimal(precision, scale) => Shape::decimal(*precision, u32::try_from(*scale).unwrap_or(0)),
            Self::VariableDecimal => Shape::scalar(infer::NUMERIC),
            Self::Array(item) if depth < MAX_NESTING => Shape::Array(Box::new(item.shape(depth + 1))),
            Self::Struct(fields) if depth < MAX_NESTING => {
                Shape::record(fields.iter().map(|(name, kind)| (name.as_str(), kind.shape(depth + 1))))
            }
            Self::Any | Self::Document | Self::Array(_) | Self::Struct(_) => Shape::Irregular,
        }
    }

    /// Appends the value `json` as a JSON file would have it. One that is not of this kind stays as it is, and
    /// its column decides whether it fits.
    pub(super) fn write(&self, json: &str, out: &mut String) {
        let mut members = Vec::new();
        match self {
            Self::Array(item) if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) => {
                write_each(['[', ']'], items.len(), out, |at, out| item.write(items[at].get(), out));
            }
            Self::Struct(fields) if object::split(json, &mut members).is_ok() => {
                write_each(['{', '}'], members.len(), out, |at, out| {
                    let (name, value) = &members[at];
                    write_key(name, out);
                    fields
                        .iter()
                        .find(|(field, _)| field == name)
                        .map_or(&Self::Any, |(_, kind)| kind)
                        .write(value, out);
                });
            }
            Self::Document => {
                let document = unquoted(json).filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
                out.push_str(document.as_deref().unwrap_or(json));
            }
            _ => match self.decoded(json) {
                Some(text) => write_string(out, |out| out.push_str(&text)),
                None => out.push_str(json),
            },
        }
    }

    /// The text of a scalar that `json` has in another form.
    fn decoded(&self, json: &str) -> Option<String> {
        let (mut text, mut members) = (String::new(), Vec::new());
        match self {
            Self::Days => text::write_date(&mut text, json.parse().ok()?),
            Self::Moment(unit) => write_moment(i128::from(json.parse::<i64>().ok()?) * unit, "", &mut text),
            Self::Clock(unit) => write_time(i128::from(json.parse::<i64>().ok()?) * unit, &mut text),
            Self::Decimal(_, scale) => write_decimal_bytes(&from_base64(json)?, *scale, &mut text)?,
            Self::VariableDecimal => {
                object::split(json, &mut members).ok()?;
                let scale = member(&members, "scale")?.parse().ok()?;
                write_decimal_bytes(&from_base64(member(&members, "value")?)?, scale, &mut text)?;
            }
            _ => return None,
        }
        Some(text)
    }
}
