//! An entry of `source.formats`: how one column's dates or times are written.

use chrono::format::{Fixed, Item, Numeric, StrftimeItems};
use serde::Deserialize;

use super::suggest;
use crate::{data::ColumnType, error::quoted};

/// Each name, with how many digits of such a count lie below the second.
const EPOCHS: [(&str, u32); 3] = [("epoch_seconds", 0), ("epoch_millis", 3), ("epoch_micros", 6)];

/// How a column's dates or times are written.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum ValueFormat {
    /// As this strftime pattern says.
    Pattern(String),
    /// As a count since 1970 in UTC, this many digits of which lie below the second.
    Epoch(u32),
}

impl ValueFormat {
    /// The type of a new column that is written so.
    pub fn column_type(&self) -> ColumnType {
        let Self::Pattern(pattern) = self else { return ColumnType::Timestamp };
        let items = StrftimeItems::new(pattern);
        match (items.clone().any(|item| has_day(&item)), items.clone().any(|item| has_hour(&item))) {
            (true, true) => ColumnType::Timestamp,
            (false, true) => ColumnType::Time,
            (_, false) => ColumnType::Date,
        }
    }
}

fn has_day(item: &Item) -> bool {
    matches!(item, Item::Numeric(Numeric::Day | Numeric::Ordinal | Numeric::IsoWeek, _))
        || is_whole_moment(item)
}

fn has_hour(item: &Item) -> bool {
    matches!(item, Item::Numeric(Numeric::Hour | Numeric::Hour12, _)) || is_whole_moment(item)
}

fn is_whole_moment(item: &Item) -> bool {
    matches!(item, Item::Numeric(Numeric::Timestamp, _) | Item::Fixed(Fixed::RFC2822 | Fixed::RFC3339))
}

impl TryFrom<String> for ValueFormat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match EPOCHS.iter().find(|(name, _)| *name == text) {
            Some((_, digits)) => Ok(Self::Epoch(*digits)),
            None if text == "%s" => Ok(Self::Epoch(0)),
            None if text.contains('%') => Ok(Self::Pattern(text)),
            None => Err(format!(
                "{} is neither a pattern such as \"%d/%m/%Y\" nor a unit; {}",
                quoted(&text),
                suggest(&text, EPOCHS.map(|(name, _)| name))
            )),
        }
    }
}
