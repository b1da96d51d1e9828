//! What is wrong with a record as a whole, and the option of the dialect that would mend it.

use memchr::memchr2;
use mergeline_core::Error;

use super::{dialect::Dialect, header::Header, syntax::Split};
use crate::{blocks::line_ends_of, misfit::Fault};

/// The `error` for a quote that never closes in `text`, with its hint.
pub(super) fn with_quote_hint(error: Error, text: &str, dialect: &Dialect) -> Error {
    error.with_hint(format!("the file may be cut short; {}", about_quotes(text, dialect)))
}

fn about_quotes(text: &str, dialect: &Dialect) -> &'static str {
    if text.contains("\\\"") && dialect.escape.is_none() {
        "a quote inside a quoted field must be doubled; if a backslash escapes it, set `source.escape: backslash` or \
         `source.escape: backslash_in_quotes`, which is for files such as Spark's, with no other escapes"
    } else {
        "a quote inside a quoted field must be doubled; if quotes are only text here, set `source.quote: none`"
    }
}

/// The fault of a `record`, whose text is `raw`, that does not have the header's fields. It may start a `footer`.
pub(super) fn misshapen(record: &Split, raw: &str, header: &Header, footer: Option<u64>) -> Fault {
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
    } else if has_escapes && dialect.escape.is_none() {
        "if a backslash escapes what follows it, set `source.escape: backslash`".to_owned()
    } else if record.fields < expected {
        let footer =
            footer.map(|lines| format!("; if a footer starts here, set `source.skip_footer: {lines}`"));
        format!(
            "look for a line break outside quotes, or a file that is cut short{}",
            footer.unwrap_or_default()
        )
    } else if !dialect.is_spaced && raw.contains(&format!("{delimiter} \"")) {
        format!("if a space follows each delimiter, set `source.delimiter: {:?}`", format!("{delimiter} "))
    } else {
        "quote values that hold the delimiter, or check `source.delimiter` and `source.skip_lines`".to_owned()
    })
}

/// The `skip_footer` that would skip `rest` too, if that is a few lines none of which is a whole record.
pub(super) fn footer_lines(rest: &str, header: &Header, skipped: u64) -> Option<u64> {
    const LONGEST: usize = 4096;
    // Blank lines count only if a footer follows them.
    let rest = Some(if skipped > 0 { rest } else { rest.trim_end() }).filter(|rest| rest.len() <= LONGEST)?;
    let lines = line_ends_of(rest.as_bytes()).count() as u64 + u64::from(!rest.ends_with(['\n', '\r']));
    rest.split(['\n', '\r']).all(|line| fields_in(line, header) < header.fields).then_some(skipped + lines)
}

fn fields_in(line: &str, header: &Header) -> usize {
    line.bytes().filter(|&byte| byte == header.dialect.delimiter).count() + 1
}

pub(super) const SWALLOWS: &str = "a quoted field holds lines that look like whole records";
pub(super) const NO_QUOTES: &str = r#"if quotes are only text here, set `source.quote: none`; if the field is right, `source.quote: '"'` says so"#;

/// Whether the record `raw` has several lines, of which most have the header's fields, and none has fewer.
pub(super) fn swallows_records(raw: &str, header: &Header) -> bool {
    /// With fewer fields in all, prose fits by chance, so the lines must also start alike.
    const TELLING: usize = 8;
    if header.fields < 2 || header.dialect.quote.is_none() || memchr2(b'\n', b'\r', raw.as_bytes()).is_none()
    {
        return false;
    }
    let lines: Vec<&str> = raw.split(['\n', '\r']).filter(|line| !line.is_empty()).collect();
    let fitting = lines.iter().filter(|line| fields_in(line, header) == header.fields).count();
    let starts_with_digit = |line: &str| line.starts_with(|c: char| c.is_ascii_digit());
    let start_alike = lines.iter().all(|line| starts_with_digit(line) == starts_with_digit(raw));
    lines.iter().all(|line| fields_in(line, header) >= header.fields)
        && 2 * fitting > lines.len()
        && (start_alike || fitting * header.fields >= TELLING)
}
