//! `lookback`: how far before its greatest value a cursor reads again.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value as Json;

use super::forms::scalar_text;
use crate::error::quoted;

/// A distance between two values of a cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookback {
    /// None, which the user has said is enough.
    Zero,
    /// For a date or a time.
    Time(Duration),
    /// For a number.
    Count(u64),
}

impl<'de> Deserialize<'de> for Lookback {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar_text(&Json::deserialize(deserializer)?).unwrap_or_default();
        match (text.parse(), humantime::parse_duration(&text)) {
            (Ok(0), _) | (_, Ok(Duration::ZERO)) => Ok(Self::Zero),
            (Ok(count), _) => Ok(Self::Count(count)),
            (_, Ok(time)) => Ok(Self::Time(time)),
            _ => Err(D::Error::custom(format!(
                "{} is neither a length of time such as 10m nor a count such as 1000",
                quoted(&text)
            ))),
        }
    }
}
