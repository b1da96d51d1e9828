//! Scalars from and to text. Nothing here rounds, and nothing depends on the host's zone or locale.
//!
//! Dates are days since 1970; times, datetimes and timestamps are microseconds; a numeric is its
//! value times 10⁹. A parser takes text that is already trimmed, and gives `None` unless all of it fits.

use std::{
    fmt::{Display, Write},
    ops::RangeInclusive,
};

use chrono::{DateTime, Datelike, NaiveDate, TimeZone};
use chrono_tz::Tz;

/// The most digits of a decimal. It is DuckDB's limit, and what 128 bits hold.
pub(super) const MAX_PRECISION: u32 = 38;
/// Digits after the point in a `numeric`.
pub const NUMERIC_SCALE: u32 = 9;
/// Microseconds in a day.
pub const DAY: i64 = 86_400 * SECOND;
/// Microseconds in a second.
pub const SECOND: i64 = 1_000_000;
/// The days of the years 1 to 9999.
pub const DATES: RangeInclusive<i32> = -719_162..=2_932_896;
/// The microseconds of the years 1 to 9999.
pub const INSTANTS: RangeInclusive<i64> = *DATES.start() as i64 * DAY..=(*DATES.end() as i64 + 1) * DAY - 1;

const DAYS_BEFORE_1970: i32 = 719_163;

/// `true`, `t`, `yes` or `1` and their opposites, in any letter case.
pub fn parse_bool(text: &str) -> Option<bool> {
    if is_any_of(text, ["false", "f", "no", "0"]) {
        return Some(false);
    }
    is_any_of(text, ["true", "t", "yes", "1"]).then_some(true)
}

fn is_any_of(text: &str, words: [&str; 4]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// An integer, also as `12.0`, which is how data frames write a column that has NULLs.
pub fn parse_int(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| match text.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') => whole.parse().ok(),
        _ => None,
    })
}

/// A float, `NaN` or an infinity. A number beyond a float's range does not fit, nor does an integer
/// whose last digits would be lost.
pub fn parse_float(text: &str) -> Option<f64> {
    let value: f64 = text.parse().ok()?;
    let digits = text.trim_start_matches(['-', '+']);
    let fits = if value.is_infinite() {
        digits.starts_with(['i', 'I'])
    } else if value == 0.0 {
        !digits
            .bytes()
            .take_while(|byte| !matches!(byte, b'e' | b'E'))
            .any(|byte| matches!(byte, b'1'..=b'9'))
    } else if digits.len() > 15 && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let digits = digits.trim_start_matches('0');
        format!("{:.0}", value.abs()) == digits || value.abs().to_string() == digits
    } else {
        true
    };
    fits.then_some(value)
}

/// A decimal of at most 29 digits before the point and 9 after it, with or without an exponent.
pub fn parse_numeric(text: &str) -> Option<i128> {
    let (negative, unsigned) = split_sign(text);
    match parse_short_numeric(unsigned) {
        Some(value) => Some(if negative { -value } else { value }),
        None => parse_decimal(text, MAX_PRECISION, NUMERIC_SCALE),
    }
}

fn split_sign(text: &str) -> (bool, &[u8]) {
    match text.as_bytes() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

/// A decimal of at most `precision` digits, `scale` of them after the point, times 10 to the power of `scale`.
pub fn parse_decimal(text: &str, precision: u32, scale: u32) -> Option<i128> {
    let (negative, unsigned) = split_sign(text);
    // Zeros wait until a digit follows them, so that any number of trailing ones fits.
    let (mut value, mut zeros, mut shift) = (0_i128, 0_u32, i64::from(scale));
    let (mut seen_digit, mut seen_point) = (false, false);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => {
                seen_digit = true;
                shift -= i64::from(seen_point);
                if byte == b'0' {
                    zeros += u32::from(value != 0);
                } else {
                    value = times_power_of_ten(value, zeros + 1)?.checked_add(i128::from(byte - b'0'))?;
                    zeros = 0;
                }
            }
            b'.' if !seen_point => seen_point = true,
            b'e' | b'E' => {
                shift += i64::from(str::from_utf8(&unsigned[at + 1..]).ok()?.parse::<i32>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    if value != 0 {
        value = times_power_of_ten(value, u32::try_from(shift + i64::from(zeros)).ok()?)?;
    }
    (seen_digit && value < 10_i128.checked_pow(precision)?).then_some(if negative { -value } else { value })
}

/// The usual amount, whose digits fit in 64 bits, needs no checked arithmetic.
fn parse_short_numeric(unsigned: &[u8]) -> Option<i128> {
    const UNITS: [u32; 10] =
        [1_000_000_000, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    if unsigned.len() > 18 || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut decimals) = (0_u64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + u64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(unsigned.len() - at - 1),
            _ => return None,
        }
    }
    Some(i128::from(digits) * i128::from(*UNITS.get(decimals.unwrap_or(0))?))
}

fn times_power_of_ten(value: i128, power: u32) -> Option<i128> {
    match i64::try_from(value) {
        // Checked 128-bit products are slow, and two 64-bit factors cannot overflow.
        Ok(small) if power <= 18 => Some(i128::from(small) * i128::from(10_i64.pow(power))),
        _ => value.checked_mul(10_i128.checked_pow(power)?),
    }
}

/// A date with the year first: `2025-03-01`, `2025/3/1` or `2025.03.01`.
pub fn parse_date(text: &str) -> Option<i32> {
    Cursor::whole(text, Cursor::date)
}

/// A time of day: `9:05`, `09:05:30` or `09:05:30.25`.
pub fn parse_time(text: &str) -> Option<i64> {
    Cursor::whole(text, Cursor::time)
}

/// A date, then optionally a time, then optionally a zone (`Z`, ` UTC`, `+09`, `+0900`, `+09:00`).
/// Gives the wall-clock microseconds and the zone's offset in seconds.
pub fn parse_moment(text: &str) -> Option<(i64, Option<i32>)> {
    Cursor::whole(text, |cursor| {
        let midnight = i64::from(cursor.date()?) * DAY;
        if !cursor.eat(b"Tt ") {
            return Some((midnight, None));
        }
        let wall = midnight + cursor.time()?;
        Some((wall, if cursor.0.is_empty() { None } else { Some(cursor.offset()?) }))
    })
}

/// A [moment](parse_moment) with no zone.
pub fn parse_datetime(text: &str) -> Option<i64> {
    parse_moment(text).and_then(|(wall, offset)| offset.is_none().then_some(wall))
}

/// A [moment](parse_moment) as an instant. One with no zone of its own is in `zone`.
pub fn parse_timestamp(text: &str, zone: Tz) -> Option<i64> {
    match parse_moment(text)? {
        (wall, Some(offset)) => Some(wall - i64::from(offset) * SECOND).filter(|t| INSTANTS.contains(t)),
        (wall, None) => instant_in(zone, wall),
    }
}

/// The instant at which clocks in `zone` show `wall`, unless they skip that time or show it twice.
pub fn instant_in(zone: Tz, wall: i64) -> Option<i64> {
    if zone == Tz::UTC {
        return Some(wall);
    }
    let local = zone.from_local_datetime(&DateTime::from_timestamp_micros(wall)?.naive_utc()).single()?;
    Some(local.timestamp_micros()).filter(|instant| INSTANTS.contains(instant))
}

/// A load spends much of its time on dates, and this is quicker than building a `NaiveDate`.
fn days_since_1970(year: u32, month: u32, day: u32) -> Option<i32> {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let (ordinal, past) = (days_before(month, is_leap)? + day, year - 1);
    let days = past * 365 + past / 4 - past / 100 + past / 400 + ordinal;
    (day > 0 && ordinal <= days_before(month + 1, is_leap)?).then_some(days as i32 - DAYS_BEFORE_1970)
}

/// The days of a year that lie before `month`, which may be 13.
fn days_before(month: u32, is_leap: bool) -> Option<u32> {
    const DAYS: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    Some(DAYS.get(month.checked_sub(1)? as usize)? + u32::from(is_leap && month > 2))
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Self(text.as_bytes());
        read(&mut cursor).filter(|_| cursor.0.is_empty())
    }

    #[inline(always)]
    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    #[inline(always)]
    fn number(&mut self, shortest: usize, longest: usize) -> Option<u32> {
        if let Some((digits, rest)) = self.0.split_at_checked(longest)
            && digits.iter().all(u8::is_ascii_digit)
        {
            // Most numbers are padded, and a loop of a known length is unrolled.
            self.0 = rest;
            return Some(digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')));
        }
        let (mut value, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(length).filter(|_| length < longest) {
            value = value * 10 + u32::from(digit - b'0');
            length += 1;
        }
        self.0 = &self.0[length..];
        (length >= shortest).then_some(value)
    }

    fn date(&mut self) -> Option<i32> {
        let year = self.number(4, 4).filter(|&year| year > 0)?;
        let separator = [*self.0.first()?];
        let month = self.eat(b"-/.").then(|| self.number(1, 2))??;
        let day = self.eat(&separator).then(|| self.number(1, 2))??;
        days_since_1970(year, month, day)
    }

    fn time(&mut self) -> Option<i64> {
        let hour = self.number(1, 2).filter(|&hour| hour < 24)?;
        let minute = self.eat(b":").then(|| self.number(2, 2))?.filter(|&minute| minute < 60)?;
        let (mut second, mut micros) = (0, 0);
        if self.eat(b":") {
            second = self.number(2, 2).filter(|&second| second < 60)?;
            if self.eat(b".,") {
                let before = self.0.len();
                micros = self.number(1, 6)? * 10_u32.pow((6 + self.0.len() - before) as u32);
                while self.eat(b"0") {}
            }
        }
        Some(i64::from((hour * 60 + minute) * 60 + second) * SECOND + i64::from(micros))
    }

    fn offset(&mut self) -> Option<i32> {
        self.eat(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC" | b"GMT") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let mut seconds = self.number(2, 2).filter(|&hours| hours < 24)? * 3600;
        for unit in [60, 1] {
            if self.eat(b":") || !self.0.is_empty() {
                seconds += self.number(2, 2).filter(|&part| part < 60)? * unit;
            }
        }
        Some(sign * seconds as i32)
    }
}

/// Appends a numeric, without trailing zeros.
pub fn write_numeric(out: &mut String, value: i128) {
    let unit = 10_u128.pow(NUMERIC_SCALE);
    let sign = if value < 0 { "-" } else { "" };
    let _ = write!(out, "{sign}{}", value.unsigned_abs() / unit);
    write_fraction::<9>(out, (value.unsigned_abs() % unit) as u32);
}

/// Appends the integer `unscaled` with `scale` of its digits after the point, without trailing zeros.
pub fn write_decimal(out: &mut String, unscaled: impl Display, scale: usize) {
    let unscaled = unscaled.to_string();
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let digits = "0".repeat((scale + 1).saturating_sub(digits.len())) + digits;
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let fraction = fraction.trim_end_matches('0');
    out.extend([sign, whole, if fraction.is_empty() { "" } else { "." }, fraction]);
}

/// Appends `2025-03-01`.
pub fn write_date(out: &mut String, days: i32) {
    let date = days.checked_add(DAYS_BEFORE_1970).and_then(NaiveDate::from_num_days_from_ce_opt);
    match date {
        Some(date) if DATES.contains(&days) => {
            write_digits::<4>(out, date.year() as u32);
            for part in [date.month(), date.day()] {
                out.push('-');
                write_digits::<2>(out, part);
            }
        }
        Some(far) => out.push_str(&far.to_string()),
        None => out.push_str(if days < 0 { "-infinity" } else { "infinity" }),
    }
}

/// Appends `12:00:00`, with a fraction only if there is one.
pub fn write_time(out: &mut String, micros: i64) {
    let seconds = (micros / SECOND) as u32;
    write_digits::<2>(out, seconds / 3600);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_digits::<2>(out, part);
    }
    write_fraction::<6>(out, (micros % SECOND) as u32);
}

/// Appends the date, `separator` and the time. Such texts sort in time order.
pub fn write_datetime(out: &mut String, micros: i64, separator: char) {
    write_date(out, micros.div_euclid(DAY) as i32);
    out.push(separator);
    write_time(out, micros.rem_euclid(DAY));
}

fn write_digits<const WIDTH: u32>(out: &mut String, value: u32) {
    for place in (0..WIDTH).rev() {
        out.push(char::from(b'0' + (value / 10_u32.pow(place) % 10) as u8));
    }
}

fn write_fraction<const WIDTH: u32>(out: &mut String, fraction: u32) {
    if fraction != 0 {
        out.push('.');
        write_digits::<WIDTH>(out, fraction);
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// Whether `text` is one of the words that exports commonly write for NULL.
pub fn is_null_word(text: &str) -> bool {
    const WORDS: [&str; 11] = ["", "-", "\\N", "NA", "N/A", "#N/A", "NaN", "NaT", "nil", "None", "NULL"];
    text.len() <= 4 && WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numerics_are_exact_or_refused() {
        assert_eq!(parse_numeric("-12.50"), Some(-12_500_000_000));
        assert_eq!(parse_numeric("1.5e3"), parse_numeric("1500"));
        assert_eq!(parse_numeric(&format!("1.{}", "0".repeat(60))), parse_numeric("1"));
        assert_eq!(parse_numeric(&format!("{}.999999999", "9".repeat(29))), Some(10_i128.pow(38) - 1));
        for bad in ["", ".", "-", "e5", "1e", "0.1234567891", "1e29", "1,5", "1.2.3", "1e2147483647"] {
            assert_eq!(parse_numeric(bad), None, "{bad}");
        }
    }

    #[test]
    fn dates_agree_with_the_calendar() {
        for year in [1, 4, 1900, 1970, 2000, 2023, 2024, 9999] {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let expected = NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days());
                assert_eq!(parse_date(&format!("{year:04}-{month}-{day:02}")), expected);
            }
        }
    }

    #[test]
    fn floats_do_not_overflow_or_drop_digits() {
        assert_eq!(parse_float("9007199254740992"), Some(9_007_199_254_740_992.0));
        assert_eq!(parse_float("-Infinity"), Some(f64::NEG_INFINITY));
        assert_eq!(parse_float("0e5"), Some(0.0));
        for bad in ["9007199254740993", "1e999", "1e-999"] {
            assert_eq!(parse_float(bad), None, "{bad}");
        }
    }

    #[test]
    fn exported_timestamps_agree() {
        let noon = Some(1_740_830_400 * SECOND);
        for text in [
            "2025-03-01T12:00:00Z",
            "2025-03-01 12:00:00.000000000 UTC",
            "2025-03-01 21:00:00+09",
            "2025-03-01T06:30:00-0530",
            "2025/3/1 21:00",
        ] {
            assert_eq!(parse_timestamp(text, Tz::Asia__Tokyo), noon, "{text}");
        }
        for bad in ["2025-02-30", "01/02/2025", "2025-03-01T12:00:00.0000001Z", "0001-01-01T00:00:00+09"] {
            assert_eq!(parse_timestamp(bad, Tz::UTC), None, "{bad}");
        }
    }

    #[test]
    fn a_wall_time_that_is_skipped_or_repeated_is_no_instant() {
        assert_eq!(parse_timestamp("2025-03-09 02:30", Tz::America__New_York), None);
        assert_eq!(parse_timestamp("2025-11-02 01:30", Tz::America__New_York), None);
    }

    #[test]
    fn the_first_and_last_instants_read_back() {
        for (instant, text) in
            [(*INSTANTS.start(), "0001-01-01 00:00:00"), (*INSTANTS.end(), "9999-12-31 23:59:59.999999")]
        {
            let mut written = String::new();
            write_datetime(&mut written, instant, ' ');
            assert_eq!((written.as_str(), parse_datetime(text)), (text, Some(instant)));
        }
    }
}
