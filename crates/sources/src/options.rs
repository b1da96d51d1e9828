//! The options under `source:`, checked and ready to use.
//!
//! A hint's examples have the quotes that YAML needs, so that they can be pasted.

use std::collections::HashMap;

use chrono_tz::Tz;
use encoding_rs::{Encoding, UTF_8};
use mergeline_core::{
    Error, Result,
    data::{ColumnType, fold_name},
    quoted,
    spec::{Envelope, Format, SourceSpec, ValueFormat},
};

use crate::{
    csv::{CsvOptions, parse_delimiter},
    notation::{Notation, NullWords, Numbers, Pattern, TimeFormat, Times},
};

#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) format: Option<Format>,
    pub(crate) sheet: Option<String>,
    pub(crate) envelope: Option<Envelope>,
    pub(crate) hive_partitioning: Option<bool>,
    pub(crate) csv: CsvOptions,
    pub(crate) encoding: &'static Encoding,
    pub(crate) skip_lines: u64,
    pub(crate) skip_footer: u64,
    pub(crate) null_if: NullWords,
    /// That of a CSV column with no entry in `formats`.
    pub(crate) notation: Notation,
    /// By the folded name of the table's column.
    formats: HashMap<String, TimeFormat>,
}

/// What kind of text a value is read from, which decides the options that apply to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A field of a CSV file or a sheet. Every option applies.
    CsvField,
    /// A JSON value or a Parquet string. Its numbers are plain.
    Text,
    /// A Parquet value of some other type, to which `date_format` does not apply either.
    Typed,
}

impl Options {
    /// Fails with each option that is wrong, by its key.
    pub(crate) fn new(spec: &SourceSpec) -> Result<Self, Vec<(&'static str, Error)>> {
        let mut problems = Problems::default();
        let csv = csv_options(spec, &mut problems);
        let encoding = problems.check(
            "encoding",
            spec.encoding.as_deref(),
            parse_encoding,
            "give a name such as `utf-8`, `utf-16le`, `shift_jis`, `euc-jp`, `gbk` or `windows-1252`",
        );
        let options = Self {
            format: spec.format,
            sheet: spec.sheet.clone(),
            envelope: spec.envelope,
            hive_partitioning: spec.hive_partitioning,
            csv,
            encoding: encoding.unwrap_or(UTF_8),
            skip_lines: spec.skip_lines,
            skip_footer: spec.skip_footer,
            null_if: NullWords::new(&spec.null_if),
            notation: Notation {
                zone: spec.timezone.unwrap_or(Tz::UTC),
                times: times(spec, &mut problems),
                numbers: numbers(spec, &mut problems),
                is_csv: true,
            },
            formats: formats(spec, &mut problems),
        };
        if problems.0.is_empty() { Ok(options) } else { Err(problems.0) }
    }

    /// The notation of values from `origin`, where their column is not known.
    pub(crate) fn notation_for(&self, origin: Origin) -> Notation {
        let mut notation = self.notation.clone();
        if origin != Origin::CsvField {
            (notation.numbers, notation.is_csv) = (Numbers::default(), false);
        }
        notation.times.format.take_if(|_| origin == Origin::Typed);
        notation
    }

    /// The entry of `formats` for the table's column `name`, whose type is `ty`.
    pub(crate) fn format_of(&self, name: &str, ty: &ColumnType) -> Option<TimeFormat> {
        match self.formats.get(&fold_name(name))? {
            TimeFormat::Epoch(digits, _) if *ty == ColumnType::Time => {
                Some(TimeFormat::SinceMidnight(*digits))
            }
            // Databases also count so for times that have no zone.
            TimeFormat::Epoch(digits, _) if *ty != ColumnType::Timestamp => {
                Some(TimeFormat::Epoch(*digits, ""))
            }
            format => Some(format.clone()),
        }
    }
}

fn csv_options(spec: &SourceSpec, problems: &mut Problems) -> CsvOptions {
    let delimiter = problems.check(
        "delimiter",
        spec.delimiter.as_deref(),
        parse_delimiter,
        r#"give one ASCII character other than a quote or a line break, such as ";", "|" or "\t", and perhaps a space after it"#,
    );
    let is_free = |byte: &u8| {
        byte.is_ascii_punctuation() && *byte != b'\\' && delimiter.is_none_or(|(taken, _)| taken != *byte)
    };
    let quote = problems.check(
        "quote",
        spec.quote.as_deref(),
        |text| match text.as_bytes() {
            b"none" => Some(None),
            [byte] if is_free(byte) => Some(Some(*byte)),
            _ => None,
        },
        r#"give `none`, or one punctuation mark other than the delimiter and a backslash, such as "'""#,
    );
    let comment = problems.check(
        "comment",
        spec.comment.as_deref(),
        |text| (!text.trim().is_empty() && !text.contains(['\r', '\n'])).then(|| text.to_owned()),
        r##"give what such lines start with, such as "#" or "--""##,
    );
    let has_names = spec.header.as_ref().is_none_or(|names| names.iter().any(|name| !name.trim().is_empty()));
    problems.check(
        "header",
        (!has_names).then_some("[]"),
        |_| None::<()>,
        "list the names of the columns, in their order",
    );
    CsvOptions {
        delimiter,
        header: spec.header.clone(),
        quote: quote.unwrap_or(Some(b'"')),
        is_quote_given: spec.quote.is_some(),
        escape: spec.escape,
        allows_quoted_nulls: spec.allow_quoted_nulls,
        comment,
    }
}

fn numbers(spec: &SourceSpec, problems: &mut Problems) -> Numbers {
    let point = problems.check(
        "decimal_separator",
        spec.decimal_separator.map(String::from).as_deref(),
        |text| text.chars().next().filter(|mark| matches!(mark, ',' | '.')),
        r#"give "," or ".""#,
    );
    let thousands = problems.check(
        "thousands_separator",
        spec.thousands_separator.map(String::from).as_deref(),
        |text| {
            text.chars()
                .next()
                .filter(|mark| ",.' \u{a0}\u{202f}\u{2019}".contains(*mark) && Some(*mark) != point)
        },
        r#"give ",", ".", "'" or " ", and not the `decimal_separator`"#,
    );
    let currency = problems.check(
        "currency_symbol",
        spec.currency_symbol.as_deref(),
        |text| {
            (!text.trim().is_empty() && !text.contains(|c: char| c.is_ascii_digit() || c == '-'))
                .then(|| text.trim().into())
        },
        r#"give what stands before or after the numbers, such as "$" or "EUR""#,
    );
    Numbers { decimal_comma: point == Some(',') || thousands == Some('.'), thousands, currency }
}

const ZONE_HINT: &str =
    "for a zone, `%z` reads an offset, and a name needs `source.timezone` instead of `%Z`";

fn times(spec: &SourceSpec, problems: &mut Problems) -> Times {
    let date_format = problems.check(
        "date_format",
        spec.date_format.as_deref(),
        Pattern::of_date,
        &format!(
            "give a strftime pattern with a year, a month and a day, such as \"%d/%m/%Y\" or \"%m/%d/%y %I:%M %p\"; {ZONE_HINT}"
        ),
    );
    let first_year = problems.check(
        "first_year",
        spec.first_year.map(|year| year.to_string()).as_deref(),
        |text| text.parse().ok().filter(|year| (1000..=9900).contains(year)),
        "give a year with all four digits, such as 1950",
    );
    Times { format: date_format.map(TimeFormat::Shared), first_year, truncates: spec.truncate_fractions }
}

fn formats(spec: &SourceSpec, problems: &mut Problems) -> HashMap<String, TimeFormat> {
    let hint = format!(
        "give a strftime pattern with a year, a month and a day, or with an hour and a minute; {ZONE_HINT}"
    );
    let formats = spec.formats.iter().filter_map(|(name, format)| {
        let read = if format.column_type() == ColumnType::Time { Pattern::of_time } else { Pattern::of_date };
        let format = match format {
            ValueFormat::Pattern(pattern) => {
                TimeFormat::Own(problems.check("formats", Some(pattern), read, &hint)?)
            }
            ValueFormat::Epoch(digits) => TimeFormat::Epoch(*digits, "Z"),
            _ => return None,
        };
        Some((fold_name(name), format))
    });
    formats.collect()
}

#[derive(Default)]
struct Problems(Vec<(&'static str, Error)>);

impl Problems {
    /// The value of the option `key`, unless it is absent or wrong.
    fn check<T>(
        &mut self,
        key: &'static str,
        text: Option<&str>,
        parse: impl Fn(&str) -> Option<T>,
        hint: &str,
    ) -> Option<T> {
        let value = parse(text?);
        if value.is_none() {
            let error = Error::usage(format!("{} is not a valid `{key}`", quoted(text?)));
            self.0.push((key, error.with_hint(hint)));
        }
        value
    }
}

fn parse_encoding(name: &str) -> Option<&'static Encoding> {
    // The library knows the web's labels. Users also know Python's.
    let name = name.to_ascii_lowercase();
    let label = match name.replace(['-', '_'], "").as_str() {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "latin1" => "latin1",
        "utf8sig" => "utf-8",
        _ => &name,
    };
    [label, &label.replace('_', "-")]
        .into_iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}
