//! The options under `source:`, checked and ready to use.
//!
//! A hint's examples have the quotes that YAML needs, so that they can be pasted.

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
    /// Fails with each option that is wrong, by its key.
    pub(crate) fn new(spec: &SourceSpec) -> Result<Self, Vec<(&'static str, Error)>> {
        let mut problems = Problems::default();
        let delimiter = problems.check(
            "delimiter",
            spec.delimiter.as_deref(),
            parse_delimiter,
            r#"give one ASCII character other than a quote or a line break, such as ";", "|" or "\t""#,
        );
        let encoding = problems.check(
            "encoding",
            spec.encoding.as_deref(),
            parse_encoding,
            "give a name such as `utf-8`, `utf-16le`, `shift_jis`, `euc-jp`, `gbk` or `windows-1252`",
        );
        let date_format = problems.check(
            "date_format",
            spec.date_format.as_deref(),
            DateFormat::new,
            "give a strftime pattern with a year, a month and a day, such as \"%d/%m/%Y\" or \
             \"%m/%d/%y %I:%M %p\"; for a zone, `%z` reads an offset, and a name needs \
             `source.timezone` instead of `%Z`",
        );
        let decimal_comma = problems.check(
            "decimal_separator",
            spec.decimal_separator.map(String::from).as_deref(),
            |text| matches!(text, "," | ".").then_some(text == ","),
            r#"give "," or ".""#,
        );
        if !problems.0.is_empty() {
            return Err(problems.0);
        }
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
    [label, &label.replace('_', "-")]
        .into_iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}
