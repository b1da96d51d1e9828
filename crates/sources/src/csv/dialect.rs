//! The choices on which files of separated values differ.

/// What the options say. The rest a file's header has to tell.
#[derive(Debug, Clone)]
pub(crate) struct CsvOptions {
    /// The character, and whether a space follows it.
    pub(crate) delimiter: Option<(u8, bool)>,
    pub(crate) header: Option<Vec<String>>,
    pub(crate) quote: Option<u8>,
    pub(crate) has_backslashes: bool,
    pub(crate) allows_quoted_nulls: bool,
    pub(crate) comment: Option<String>,
}

/// How the records of one file are written.
#[derive(Debug, Clone)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub(crate) is_spaced: bool,
    pub(crate) quote: Option<u8>,
    pub(crate) has_backslashes: bool,
    pub(crate) comment: Option<String>,
}

impl CsvOptions {
    /// The dialect of a file with this delimiter.
    pub(super) fn dialect(&self, (delimiter, is_spaced): (u8, bool)) -> Dialect {
        let Self { quote, has_backslashes, comment, .. } = self.clone();
        Dialect { delimiter, is_spaced, quote, has_backslashes, comment }
    }
}

impl Dialect {
    /// Whether it is that of RFC 4180, for which there is a quicker splitter.
    pub(super) fn is_standard(&self) -> bool {
        self.quote == Some(b'"') && !self.has_backslashes && !self.is_spaced && self.comment.is_none()
    }

    /// Whether the line that `text` starts with is no record: a comment, or the `\.` that ends a dump of `COPY`.
    pub(super) fn skips_line(&self, text: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|comment| text.starts_with(comment.as_bytes()))
            || (self.has_backslashes && matches!(text, [b'\\', b'.'] | [b'\\', b'.', b'\n' | b'\r', ..]))
    }
}

/// A delimiter as the option gives it, and whether a space follows it.
pub(crate) fn parse_delimiter(text: &str) -> Option<(u8, bool)> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Some((b'\t', false)),
        [b'"' | b'\r' | b'\n', ..] => None,
        [byte] => Some((*byte, false)),
        [byte, b' '] if *byte != b' ' => Some((*byte, true)),
        _ => None,
    }
}
