//! How a source writes dates and numbers, and its values in the form that the core's parsers read.
//!
//! A notation is declared and never guessed, since `01/02/2025` and `1.234` each have two meanings.

mod month_names;
mod null_words;
mod numbers;
mod pattern;
mod times;

use chrono_tz::Tz;

pub(crate) use self::{
    month_names::has_short_year,
    null_words::{NullWords, may_mean_null},
    numbers::{Numbers, is_local_number},
    pattern::Pattern,
    times::{TimeFormat, Times, is_year_last_date, parse_day, without_fine_digits},
};

/// How the values of one column are written.
#[derive(Debug, Clone)]
pub(crate) struct Notation {
    pub(crate) zone: Tz,
    pub(crate) numbers: Numbers,
    pub(crate) times: Times,
    /// Whether the values are CSV fields, which may also hold arrays and bytes as PostgreSQL writes them.
    pub(crate) is_csv: bool,
}

/// [`str::trim`], but quick for the usual value, which has nothing to trim.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    if is_plainly_trimmed(text) { text } else { text.trim() }
}

#[inline]
fn is_plainly_trimmed(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic)
}
