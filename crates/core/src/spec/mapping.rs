//! The keys under `source:` that reshape a batch, whichever source it comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value as Json};

use super::forms::scalar_text;
use crate::data::{ColumnType, Value};

/// How the source's names are spelled in the table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NameStyle {
    /// As they are.
    #[default]
    AsIs,
    /// In lower case, with `_` between words.
    SnakeCase,
}

/// What a column under `add` holds.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Added {
    /// This text, and the type that it has unless another is stored or declared.
    Constant(String, ColumnType),
    Meta(Meta),
}

/// A fact about the load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Meta {
    /// The row's file, from the pipeline's folder.
    File,
    /// When the run started.
    Time,
    /// The commit's number, as `history` shows it.
    Commit,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes the form to editors")]
pub(super) enum AddedForm {
    Text(String),
    Number(f64),
    Flag(bool),
    Meta { meta: Meta },
}

impl Added {
    /// The column's type, unless another is stored or declared.
    pub(crate) fn ty(&self) -> ColumnType {
        match self {
            Self::Constant(_, ty) => ty.clone(),
            Self::Meta(Meta::File) => ColumnType::String,
            Self::Meta(Meta::Time) => ColumnType::Timestamp,
            Self::Meta(Meta::Commit) => ColumnType::Int64,
        }
    }

    fn read(json: &Json) -> Option<Self> {
        use ColumnType::{Bool, Date, Float64, Int64, Numeric, String, Time, Timestamp};
        let candidates = match json {
            Json::Object(keys) if keys.len() == 1 => {
                return Meta::deserialize(keys.get("meta")?).ok().map(Self::Meta);
            }
            Json::Bool(_) => vec![Bool],
            Json::Number(number) if number.is_i64() => vec![Int64],
            Json::Number(_) => vec![Numeric, Float64],
            _ => vec![Date, Time, Timestamp, String],
        };
        let text = scalar_text(json)?;
        let ty = candidates.into_iter().find(|ty| Value::parse(&text, ty).is_some())?;
        Some(Self::Constant(text, ty))
    }
}

/// A map from names to what they hold, in the order written.
pub(super) fn additions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(String, Added)>, D::Error> {
    const EXPECTED: &str = "expected a constant, `{meta: file}`, `{meta: time}` or `{meta: commit}`";
    (Map::deserialize(deserializer)?.into_iter())
        .map(|(name, json)| {
            Ok((name.trim().to_owned(), Added::read(&json).ok_or_else(|| D::Error::custom(EXPECTED))?))
        })
        .collect()
}
