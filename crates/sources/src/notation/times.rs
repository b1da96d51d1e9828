//! Dates and times that are not ISO 8601, or that are finer than a microsecond.

use std::ops::Range;

use mergeline_core::data::text;

use super::{month_names, pattern::Pattern};
use crate::spelling::{write_moment, write_time};

#[derive(Debug, Clone, Default)]
pub(crate) struct Times {
    pub(crate) format: Option<TimeFormat>,
    pub(crate) first_year: Option<i32>,
    pub(crate) truncates: bool,
}

/// Beside any of these, ISO 8601 and the names of months are still read.
#[derive(Debug, Clone)]
pub(crate) enum TimeFormat {
    /// `date_format`, which is tried on every column.
    Shared(Pattern),
    /// The same, in a column whose plain numbers stay numbers.
    SharedButNumbers(Pattern),
    /// The column's entry in `formats`.
    Own(Pattern),
    /// A count since 1970, with this many digits below the second, and what to write for its zone.
    Epoch(u32, &'static str),
    /// Such a count in a `time` column.
    SinceMidnight(u32),
}

impl Times {
    /// `text` as ISO 8601, or else as it is.
    #[inline]
    pub(crate) fn iso<'a>(&self, text: &'a str, scratch: &'a mut String) -> &'a str {
        let is_iso = matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', b'0'..=b'9', ..]);
        if is_iso && self.format.is_none() && !self.truncates { text } else { self.rewritten(text, scratch) }
    }

    fn rewritten<'a>(&self, text: &'a str, scratch: &'a mut String) -> &'a str {
        let by_format =
            self.format.as_ref().and_then(|format| format.rewrite(text, self.first_year, scratch));
        let is_rewritten =
            by_format.or_else(|| month_names::rewrite(text, self.first_year, scratch)).is_some();
        match self.truncates.then(|| fine_digits(if is_rewritten { scratch } else { text })).flatten() {
            Some(digits) => {
                if !is_rewritten {
                    text.clone_into(scratch);
                }
                scratch.replace_range(digits, "");
                scratch
            }
            None if is_rewritten => scratch,
            None => text,
        }
    }

    /// Whether a plain number may be a date.
    #[inline]
    pub(crate) fn reads_numbers(&self) -> bool {
        !matches!(self.format, None | Some(TimeFormat::SharedButNumbers(_)))
    }
}

impl TimeFormat {
    fn rewrite(&self, text: &str, first_year: Option<i32>, out: &mut String) -> Option<()> {
        match self {
            Self::Own(pattern) if pattern.is_cut_short(text) => None,
            Self::Shared(pattern) | Self::SharedButNumbers(pattern) | Self::Own(pattern) => {
                pattern.rewrite(text, first_year, out)
            }
            Self::Epoch(digits, zone) => {
                let nanos = text::parse_decimal(text, 38, 9 - digits)?;
                out.clear();
                write_moment(nanos, zone, out);
                Some(())
            }
            Self::SinceMidnight(digits) => {
                let nanos = text::parse_decimal(text, 38, 9 - digits)?;
                out.clear();
                write_time(nanos, out);
                Some(())
            }
        }
    }
}

/// Where the digits of a second are that follow its sixth, if `text` has a time with any.
fn fine_digits(text: &str) -> Option<Range<usize>> {
    let time = text.find(':')?;
    let fraction = time + text[time..].find(['.', ','])? + 1;
    let count = text[fraction..].bytes().take_while(u8::is_ascii_digit).count();
    (count > 6).then_some(fraction + 6..fraction + count)
}

/// What `truncate_fractions` would make of the ISO `text`, if that is a time which needs it.
pub(crate) fn without_fine_digits(text: &str) -> Option<String> {
    let digits =
        fine_digits(text).filter(|digits| text[digits.clone()].bytes().any(|digit| digit != b'0'))?;
    let cut = [&text[..digits.start], &text[digits.end..]].concat();
    (text::parse_moment(&cut).is_some() || text::parse_time(&cut).is_some()).then_some(cut)
}

/// A date, also as midnight with no zone, which is how data frames and spreadsheets write one.
pub(crate) fn parse_day(written: &str) -> Option<i32> {
    text::parse_date(written).or_else(|| {
        let wall = text::parse_datetime(written)?;
        (wall % text::DAY == 0).then_some((wall / text::DAY) as i32)
    })
}

/// Whether `text` starts with a date whose year is last, which only a `date_format` can settle.
pub(crate) fn is_year_last_date(text: &str) -> bool {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:"));
    let Some(separator) = date.chars().find(|c| matches!(c, '/' | '-' | '.')) else { return false };
    let mut parts = date.split(separator);
    let (Some(a), Some(b), Some(year), None) = (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return false;
    };
    // `1.2.10` is more likely a version, and `10-11-12` a code.
    let has_year = match year.parse::<u16>() {
        Ok(number) if year.len() == 4 => (1900..2200).contains(&number) || number == 9999,
        Ok(_) => year.len() == 2 && separator == '/',
        Err(_) => false,
    };
    has_year && time.contains(':') && day_number(a).zip(day_number(b)).is_some_and(|(a, b)| a.min(b) <= 12)
}

fn day_number(text: &str) -> Option<u8> {
    text.parse().ok().filter(|day| (1..=31).contains(day))
}
