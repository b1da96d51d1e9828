//! The options under `source:`, checked and ready to use.

use chrono_tz::Tz;
use encoding_rs::{Encoding, UTF_8};
use mergeline_core::{
    Error, Result, quoted,
    spec::{Format, SourceSpec},
};

use crate::notation::{DateFormat, Notation, NullWords};

#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) format: Option<Format>,
    pub(crate) delimiter: Option<u8>,
    pub(crate) encoding: &'static Encoding,
    pub(crate) skip_lines: u64,
    pub(crate) null_if: NullWords,
    pub(crate) notation: Notation,
}

impl Options {
    /// Fails with the key of the option that is wrong.
    pub(crate) fn new(spec: &SourceSpec) -> Result<Self, (&'static str, Error)> {
        fn check<T>(
            key: &'static str,
            value: Option<&str>,
            parse: impl Fn(&str) -> Option<T>,
            hint: &str,
        ) -> Result<Option<T>, (&'static str, Error)> {
            let invalid = |text| Error::usage(format!("{} is not a valid `{key}`", quoted(text)));
            value.map(|text| parse(text).ok_or_else(|| (key, invalid(text).with_hint(hint)))).transpose()
        }
        let delimiter = check(
            "delimiter",
            spec.delimiter.as_deref(),
            parse_delimiter,
            "give one ASCII character other than a quote or a line break, such as `;`, `|` or `\\t`",
        )?;
        let encoding = check(
            "encoding",
            spec.encoding.as_deref(),
            parse_encoding,
            "give a name such as `utf-8`, `utf-16le`, `shift_jis`, `euc-jp`, `gbk` or `windows-1252`",
        )?;
        let date_format = check(
            "date_format",
            spec.date_format.as_deref(),
            DateFormat::new,
            "give a strftime pattern with a year, a month and a day, such as `%d/%m/%Y` or `%m/%d/%y %I:%M %p`",
        )?;
        let decimal_comma = check(
            "decimal_separator",
            spec.decimal_separator.map(String::from).as_deref(),
            |text| matches!(text, "," | ".").then_some(text == ","),
            "give `,` or `.`",
        )?;
        Ok(Self {
            format: spec.format,
            delimiter,
            encoding: encoding.unwrap_or(UTF_8),
            skip_lines: spec.skip_lines,
            null_if: NullWords::new(&spec.null_if),
            notation: Notation {
                zone: spec.timezone.unwrap_or(Tz::UTC),
                date_format,
                decimal_comma: decimal_comma.unwrap_or(false),
            },
        })
    }
}

pub(crate) fn parse_delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Some(b'\t'),
        [b'"' | b'\r' | b'\n'] => None,
        [byte] => Some(*byte),
        _ => None,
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
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    find(label).or_else(|| find(&label.replace('_', "-")))
}
