//! What is wrong with a record as a whole, and the option of the dialect that would mend it.

use memchr::memchr2;
use mergeline_core::Error;

use super::{dialect::Dialect, header::Header, syntax::Split};
use crate::misfit::Fault;

/// The `error` for a quote that never closes in `text`, with its hint.
pub(super) fn with_quote_hint(error: Error, text: &str, dialect: &Dialect) -> Error {
    error.with_hint(format!("the file may be cut short; {}", about_quotes(text, dialect)))
}

fn about_quotes(text: &str, dialect: &Dialect) -> &'static str {
    if text.contains("\\\"") && !dialect.has_backslashes {
        "a quote inside a quoted field must be doubled; if a backslash escapes it, set `source.escape: backslash`"
    } else {
        "a quote inside a quoted field must be doubled; if quotes are only text here, set `source.quote: none`"
    }
}

/// The fault of a `record`, whose text is `raw`, that does not have the header's fields.
pub(super) fn misshapen(record: &Split, raw: &str, header: &Header) -> Fault {
    let (dialect, width) = (&header.dialect, header.names.len());
    if record.has_stray_quote {
        return Fault::new("text follows the closing quote of a field").with_hint(about_quotes(raw, dialect));
    }
    let expected = if record.fields < width { width } else { header.fields };
    let plural = if record.fields == 1 { "" } else { "s" };
    let fault =
        Fault::new(format!("the row has {} field{plural}, but the header has {expected}", record.fields));
    let delimiter = char::from(dialect.delimiter);
    let has_escapes = raw.ends_with('\\') || raw.contains("\\\"") || raw.contains(&format!("\\{delimiter}"));
    fault.with_hint(if raw.starts_with('#') {
        r##"if such lines are comments, set `source.comment: "#"`"##.to_owned()
    } else if has_escapes && !dialect.has_backslashes {
        "if a backslash escapes what follows it, set `source.escape: backslash`".to_owned()
    } else if record.fields < expected {
        "look for a line break outside quotes, or a file that is cut short; `source.skip_footer: 1` skips a last line".to_owned()
    } else if !dialect.is_spaced && raw.contains(&format!("{delimiter} \"")) {
        format!("if a space follows each delimiter, set `source.delimiter: {:?}`", format!("{delimiter} "))
    } else {
        "quote values that hold the delimiter, or check `source.delimiter` and `source.skip_lines`".to_owned()
    })
}

pub(super) const SWALLOWS: &str = "a quoted field holds lines that look like whole records";
pub(super) const NO_QUOTES: &str = "if quotes are only text here, set `source.quote: none`";

/// Whether the record `raw` has several lines, each of which has the header's fields and starts as the first does.
pub(super) fn swallows_records(raw: &str, header: &Header) -> bool {
    let starts_with_digit = |line: &str| line.starts_with(|c: char| c.is_ascii_digit());
    let is_record = |line: &str| {
        line.bytes().filter(|&byte| byte == header.dialect.delimiter).count() + 1 == header.fields
            && starts_with_digit(line) == starts_with_digit(raw)
    };
    header.fields > 1
        && header.dialect.quote.is_some()
        && memchr2(b'\n', b'\r', raw.as_bytes()).is_some()
        && raw.split(['\n', '\r']).filter(|line| !line.is_empty()).all(is_record)
}
