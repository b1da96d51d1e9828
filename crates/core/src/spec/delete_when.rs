//! `delete_when` in a strategy's options.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value as Json;

use super::forms::names;
use crate::error::quoted;

const NOT_NULL: &str = "not_null";

/// Which values of a `delete_column` mark a delete. Users write `not_null`, or a list of values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeleteWhen {
    /// The column is a flag, and is true.
    #[default]
    True,
    /// It has any value, as a `deleted_at` has.
    NotNull,
    /// It has one of these values, as the user wrote them.
    OneOf(Vec<String>),
}

impl<'de> Deserialize<'de> for DeleteWhen {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Null => Ok(Self::True),
            Json::String(word) if word == NOT_NULL => Ok(Self::NotNull),
            // Taken for a value, a misspelt `not_null` would delete nothing, and say nothing.
            Json::String(word) if word.to_lowercase().contains("null") => {
                Err(D::Error::custom(format!("unknown value {}; did you mean `{NOT_NULL}`?", quoted(word))))
            }
            Json::Array(values) if values.iter().any(|value| value == NOT_NULL) => {
                Err(D::Error::custom(format!("`{NOT_NULL}` stands alone, and not in a list")))
            }
            Json::Array(values) if values.is_empty() => {
                Err(D::Error::custom("expected `not_null`, or at least one value, such as [D]"))
            }
            values => names(values).map(Self::OneOf).map_err(D::Error::custom),
        }
    }
}

impl JsonSchema for DeleteWhen {
    fn schema_name() -> Cow<'static, str> {
        "DeleteWhen".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let value = json_schema!({"type": ["string", "number", "boolean"]});
        json_schema!({"anyOf": [value, {"type": "array", "items": value}]})
    }
}
