//! Dates with the English name of a month. They have one meaning whatever their order, so they need no option.

use std::fmt::Write;

use chrono::{Month, NaiveDate, NaiveTime, Weekday};
use mergeline_core::data::text;

use super::pattern::year_ending_in;

/// Writes a date such as `14 Mar 2025` or `Fri, March 14th, 2025 9:05 PM` as ISO 8601. A year of two digits
/// needs `first_year`.
#[inline]
pub(super) fn rewrite(written: &str, first_year: Option<i32>, out: &mut String) -> Option<()> {
    if may_be_date(written) { rewrite_words(written, first_year, out) } else { None }
}

/// Inference asks this of every text, so most are ruled out at a glance. A date starts with a digit, or as
/// the name of a month or weekday does.
#[inline]
fn may_be_date(written: &str) -> bool {
    const STARTS: [&[u8; 3]; 19] = [
        b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec",
        b"mon", b"tue", b"wed", b"thu", b"fri", b"sat", b"sun",
    ];
    written.as_bytes().first_chunk().is_some_and(|start: &[u8; 3]| {
        start[0].is_ascii_digit() || STARTS.contains(&&start.map(|letter| letter.to_ascii_lowercase()))
    })
}

fn rewrite_words(written: &str, first_year: Option<i32>, out: &mut String) -> Option<()> {
    let mut words = Words(written);
    let mut first = words.next().filter(|word| written.starts_with(word))?;
    if first.parse::<Weekday>().is_ok() {
        first = words.next()?;
    }
    let (day, month, year) = match month_named(first) {
        Some(month) => (words.next()?, month, words.next()?),
        None if !first.starts_with(|c: char| c.is_ascii_digit()) => return None,
        None => match (month_named(words.next()?)?, words.next()?) {
            (month, day) if first.len() == 4 => (day, month, first),
            (month, year) => (first, month, year),
        },
    };
    let year = match (year.len(), year.parse().ok()?) {
        (4, year @ 1000..) => year,
        (2, digits) => year_ending_in(digits, first_year?),
        _ => return None,
    };
    let day = day.parse().ok().filter(|_| day.len() <= 2)?;
    out.clear();
    text::write_date(out, NaiveDate::from_ymd_opt(year, month.number_from_month(), day)?.to_epoch_days());
    write_time(words.0, out)
}

/// Whether `written` is such a date, but for its year of two digits.
pub(crate) fn has_short_year(written: &str) -> bool {
    let out = &mut String::new();
    rewrite(written, Some(2000), out).is_some() && rewrite(written, None, out).is_none()
}

fn month_named(word: &str) -> Option<Month> {
    if word.eq_ignore_ascii_case("sept") { Some(Month::September) } else { word.parse().ok() }
}

/// Appends what follows the date, which must be nothing or a time. A zone after that is kept.
fn write_time(rest: &str, out: &mut String) -> Option<()> {
    if rest.is_empty() {
        return Some(());
    }
    let time = rest.trim_start_matches([' ', ',', ':', 'T']).trim_start_matches("at ");
    let clocks = ["%I:%M:%S%.f %p", "%I:%M %p"];
    match clocks.into_iter().find_map(|clock| NaiveTime::parse_and_remainder(time, clock).ok()) {
        Some((time, zone)) => write!(out, "T{time}{zone}").ok(),
        None => time.contains(':').then(|| out.extend(["T", time])),
    }
}

/// The runs of digits and the runs of letters at the start of a text, without the `th` of `14th`.
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start_matches([' ', '-', '/', '.', ',']);
        let is_number = text.as_bytes().first()?.is_ascii_digit();
        let belongs = if is_number { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
        let (word, rest) = text.split_at(text.bytes().take_while(belongs).count());
        let without_ending =
            ["st", "nd", "rd", "th"].into_iter().find_map(|ending| rest.strip_prefix(ending));
        self.0 = without_ending.unwrap_or(rest);
        (!word.is_empty()).then_some(word)
    }
}
