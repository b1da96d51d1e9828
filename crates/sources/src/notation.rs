//! How a source writes dates and numbers, and its values in the form that the core's parsers read.
//!
//! A notation is declared and never guessed, since `01/02/2025` and `1.234` each have two meanings.

use std::fmt::Write;

use chrono::{
    DateTime, Datelike,
    format::{Fixed, Item, Parsed, StrftimeItems, parse_and_remainder},
};
use chrono_tz::Tz;
use mergeline_core::data::text;

#[derive(Debug, Clone)]
pub(crate) struct Notation {
    pub(crate) zone: Tz,
    pub(crate) date_format: Option<DateFormat>,
    pub(crate) decimal_comma: bool,
}

impl Notation {
    /// A number with a decimal point. Beside decimal commas a point may group thousands, so it is refused.
    #[inline]
    pub(crate) fn number<'a>(&self, text: &'a str, scratch: &'a mut String) -> Option<&'a str> {
        if !self.decimal_comma {
            return Some(text);
        }
        scratch.clear();
        scratch.extend(text.chars().map(|c| if c == ',' { '.' } else { c }));
        (!text.contains('.')).then_some(scratch)
    }

    /// A date or a moment with the year first.
    #[inline]
    pub(crate) fn moment<'a>(&self, text: &'a str, scratch: &'a mut String) -> &'a str {
        match self.date_format.as_ref().and_then(|format| format.rewrite(text, scratch)) {
            Some(()) => scratch,
            None => text,
        }
    }
}

/// The CSV fields that mean NULL.
#[derive(Debug)]
pub(crate) struct NullWords {
    words: Vec<String>,
    longest: usize,
}

impl NullWords {
    pub(crate) fn new(words: &[String]) -> Self {
        Self { words: words.to_vec(), longest: words.iter().map(String::len).max().unwrap_or(0) }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    #[inline]
    pub(crate) fn contains(&self, field: &str) -> bool {
        field.len() <= self.longest && self.words.iter().any(|word| word.bytes().eq(field.bytes()))
    }
}

/// A strftime pattern for a date, with or without a time.
#[derive(Debug, Clone)]
pub(crate) struct DateFormat(Vec<Item<'static>>);

impl DateFormat {
    /// The pattern, if it can read a date that it wrote.
    pub(crate) fn new(pattern: &str) -> Option<Self> {
        let format = Self(StrftimeItems::new(pattern).parse_to_owned().ok()?);
        // A name such as `CST` means several zones, so the library would skip it unread.
        if format.0.contains(&Item::Fixed(Fixed::TimezoneName)) {
            return None;
        }
        let (mut sample, mut read) = (String::new(), String::new());
        write!(sample, "{}", DateTime::UNIX_EPOCH.format_with_items(format.0.iter())).ok()?;
        format.rewrite(&sample, &mut read).map(|()| format)
    }

    /// Writes `written` as ISO 8601. What follows the pattern, such as a time or a zone, is kept.
    pub(crate) fn rewrite(&self, written: &str, out: &mut String) -> Option<()> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, written, self.0.iter()).ok()?;
        // `%Y` would take the `25` of `01/02/25` for the year 25.
        let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 1000)?;
        out.clear();
        text::write_date(out, date.to_epoch_days());
        if parsed.hour_mod_12().is_some() || parsed.minute().is_some() || parsed.timestamp().is_some() {
            write!(out, "T{}", parsed.to_naive_time().ok()?).ok()?;
        }
        if parsed.offset().is_some() {
            write!(out, "{}", parsed.to_fixed_offset().ok()?).ok()?;
        }
        out.push_str(rest);
        (!rest.starts_with(|c: char| c.is_ascii_digit())).then_some(())
    }
}

/// A date, also as midnight with no zone, which is how data frames and spreadsheets write one.
pub(crate) fn parse_day(written: &str) -> Option<i32> {
    text::parse_date(written).or_else(|| {
        let wall = text::parse_datetime(written)?;
        (wall % text::DAY == 0).then_some((wall / text::DAY) as i32)
    })
}

/// [`str::trim`], but quick for the usual value, which has nothing to trim.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    let bytes = text.as_bytes();
    let is_trimmed =
        bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic);
    if is_trimmed { text } else { text.trim() }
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

/// Whether `text` is a number as some locale writes it: `12,50`, `1,234.50` or `1.234,50`.
pub(crate) fn is_local_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let may_be = unsigned.starts_with(|c: char| c.is_ascii_digit()) && !is_digits(unsigned);
    may_be && (is_written_with(unsigned, ',', '.') || is_written_with(unsigned, '.', ','))
}

/// Whether `number` has `point` before any decimals, and `mark` or a space between any thousands.
fn is_written_with(number: &str, point: char, mark: char) -> bool {
    let (whole, fraction) = number.split_once(point).unwrap_or((number, "0"));
    let mut groups = whole.split([mark, '\'', ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next().unwrap_or_default();
    is_digits(fraction)
        && is_digits(first)
        && (first == "0" || !first.starts_with('0'))
        && groups.all(|group| first.len() <= 3 && group.len() == 3 && is_digits(group))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
