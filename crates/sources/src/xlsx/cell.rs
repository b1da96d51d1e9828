//! A cell as the field that a person would have typed for it.

use calamine::{DataRef, ExcelDateTime};

use crate::{
    csv::BROKEN_CELL,
    options::Options,
    spelling::{write, write_time},
};

/// The number of the day after 9999-12-31.
const END_OF_CALENDAR: f64 = 2_958_466.0;
const MILLIS_IN_A_DAY: f64 = 86_400_000.0;

/// Appends `value`, with backslashes before what would end the field. An empty one stands for a formula's.
pub(super) fn write_cell(value: &DataRef, options: &Options, out: &mut String) {
    for c in text_of(value, options).chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            ',' | '\\' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
}

fn text_of(value: &DataRef, options: &Options) -> String {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Int(n) => n.to_string(),
        DataRef::Float(x) if options.notation.numbers.decimal_comma => as_typed(*x).replace('.', ","),
        DataRef::Float(x) => as_typed(*x),
        DataRef::DateTime(moment) => date_or_time(moment),
        DataRef::Error(error) if options.null_if.contains(&error.to_string()) => String::new(),
        DataRef::Error(error) => {
            let setting = options.null_if.setting_with([error.to_string().as_str()]);
            broken(
                &format!("the error {}", error.to_string().escape_debug()),
                &format!("mend the formula or, if it means NULL, set {setting}"),
            )
        }
        DataRef::Empty => broken(
            "a formula that was never calculated",
            "open the workbook in a spreadsheet program, and save it",
        ),
    }
}

fn broken(problem: &str, hint: &str) -> String {
    format!("{BROKEN_CELL}{problem}{BROKEN_CELL}{hint}{BROKEN_CELL}")
}

/// A sheet keeps 15 digits, and what a float has beyond them is noise: 7.0000000000000009 was typed as 7. An
/// integer too long for a float gets an exponent, so that no column takes it for an exact id.
fn as_typed(number: f64) -> String {
    const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match number.abs() {
        EXACT_INTEGERS.. => format!("{number:e}"),
        _ if number.fract() == 0.0 => format!("{}", number + 0.0),
        _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
    }
}

/// A date is a number of days that is shown as one. It has no zone, and is exact to the millisecond.
fn date_or_time(moment: &ExcelDateTime) -> String {
    let (days, mut text) = (moment.as_f64(), String::new());
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        write_time(((days * MILLIS_IN_A_DAY).round() as i64 as i128) * 1_000_000, &mut text);
        return text;
    }
    if !(0.0..END_OF_CALENDAR).contains(&days) {
        return broken(
            "a number that is shown as a date, and is none",
            "give the cell the format of a number",
        );
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    write(&mut text, format_args!("{year:04}-{month:02}-{day:02}"));
    if (hour, minute, second, milli) != (0, 0, 0, 0) {
        write(&mut text, format_args!(" {hour:02}:{minute:02}:{second:02}.{milli:03}"));
    }
    text
}
