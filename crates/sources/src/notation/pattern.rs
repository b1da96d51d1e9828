//! Dates and times as a strftime pattern describes them.

use std::{fmt::Write, sync::Arc};

use chrono::{
    DateTime, Datelike, NaiveDate,
    format::{Fixed, Item, Parsed, StrftimeItems, parse_and_remainder},
};
use mergeline_core::data::text;

#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    items: Arc<[Item<'static>]>,
    has_date: bool,
    /// How many digits it writes, if it writes nothing else.
    digits: Option<usize>,
}

impl Pattern {
    /// The pattern for a date, with or without a time, if it can read one that it wrote.
    pub(crate) fn of_date(pattern: &str) -> Option<Self> {
        Self::new(pattern, true)
    }

    /// The same for a time of day.
    pub(crate) fn of_time(pattern: &str) -> Option<Self> {
        Self::new(pattern, false)
    }

    fn new(pattern: &str, has_date: bool) -> Option<Self> {
        let items: Arc<[Item]> = StrftimeItems::new(pattern).parse_to_owned().ok()?.into();
        // A name such as `CST` means several zones, so the library would skip it unread.
        if items.contains(&Item::Fixed(Fixed::TimezoneName)) {
            return None;
        }
        let mut sample = String::new();
        write!(sample, "{}", DateTime::UNIX_EPOCH.format_with_items(items.iter())).ok()?;
        let digits = sample.bytes().all(|byte| byte.is_ascii_digit()).then_some(sample.len());
        let pattern = Self { items, has_date, digits };
        pattern.rewrite(&sample, None, &mut String::new()).map(|()| pattern)
    }

    /// Whether `written` has lost a digit that only its place gives a meaning: `2025111` may be either of two days.
    pub(super) fn is_cut_short(&self, written: &str) -> bool {
        self.digits.is_some_and(|digits| written.bytes().take_while(u8::is_ascii_digit).count() < digits)
    }

    /// Whether it reads the year of `written` from two digits.
    pub(crate) fn has_short_year(&self, written: &str) -> bool {
        let mut parsed = Parsed::new();
        parse_and_remainder(&mut parsed, written, self.items.iter()).is_ok() && short_year(&parsed).is_some()
    }

    /// Writes `written` as ISO 8601. What follows the pattern, such as a time or a zone, is kept.
    pub(crate) fn rewrite(&self, written: &str, first_year: Option<i32>, out: &mut String) -> Option<()> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, written, self.items.iter()).ok()?;
        out.clear();
        if self.has_date {
            text::write_date(out, date(&mut parsed, first_year)?.to_epoch_days());
        }
        if parsed.hour_mod_12().is_some() || parsed.minute().is_some() || parsed.timestamp().is_some() {
            write!(out, "{}{}", if self.has_date { "T" } else { "" }, parsed.to_naive_time().ok()?).ok()?;
        }
        if parsed.offset().is_some() {
            write!(out, "{}", parsed.to_fixed_offset().ok()?).ok()?;
        }
        out.push_str(rest);
        (!rest.starts_with(|c: char| c.is_ascii_digit())).then_some(())
    }
}

fn date(parsed: &mut Parsed, first_year: Option<i32>) -> Option<NaiveDate> {
    if let Some((digits, first_year)) = short_year(parsed).zip(first_year) {
        parsed.set_year(year_ending_in(digits, first_year).into()).ok()?;
    }
    // `%Y` would take the `25` of `01/02/25` for the year 25.
    parsed.to_naive_date().ok().filter(|date| date.year() >= 1000)
}

fn short_year(parsed: &Parsed) -> Option<i32> {
    parsed.year_mod_100().filter(|_| parsed.year().is_none() && parsed.year_div_100().is_none())
}

/// The year among the hundred from `first_year` on that ends in two `digits`.
pub(super) fn year_ending_in(digits: i32, first_year: i32) -> i32 {
    first_year + (digits - first_year).rem_euclid(100)
}
