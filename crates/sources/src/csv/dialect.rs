//! The choices on which files of separated values differ.

use mergeline_core::spec::Escape;

/// What the options say. The rest a file's header has to tell.
#[derive(Debug, Clone)]
pub(crate) struct CsvOptions {
    /// The character, and whether a space follows it.
    pub(crate) delimiter: Option<(u8, bool)>,
    pub(crate) header: Option<Vec<String>>,
    pub(crate) quote: Option<u8>,
    /// Whether the user has said that quotes are quotes, so that no field is doubted for the lines in it.
    pub(crate) is_quote_given: bool,
    pub(crate) escape: Option<Escape>,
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
    pub(crate) escape: Option<Escape>,
    /// Whether a CR with no LF after it is text, as in MySQL's dumps, which escape only LF.
    pub(crate) keeps_lone_returns: bool,
    pub(crate) comment: Option<String>,
}

impl CsvOptions {
    /// The dialect of a file with this delimiter, which starts with `head`.
    pub(super) fn dialect(&self, (delimiter, is_spaced): (u8, bool), head: &str) -> Dialect {
        let Self { quote, escape, comment, .. } = self.clone();
        let keeps_lone_returns = escape == Some(Escape::Backslash) && head.contains('\n');
        Dialect { delimiter, is_spaced, quote, escape, keeps_lone_returns, comment }
    }
}

impl Dialect {
    /// Whether it is that of RFC 4180, for which there is a quicker splitter.
    pub(super) fn is_standard(&self) -> bool {
        self.quote == Some(b'"') && self.escape.is_none() && !self.is_spaced && self.comment.is_none()
    }

    /// Whether a backslash escapes outside quotes too, and `\N` is NULL.
    pub(super) fn has_backslashes(&self) -> bool {
        self.escape == Some(Escape::Backslash)
    }

    /// Whether `text` starts with a line break.
    pub(super) fn breaks_line(&self, text: &[u8]) -> bool {
        match text {
            [b'\n', ..] | [b'\r', b'\n', ..] => true,
            [b'\r', ..] => !self.keeps_lone_returns,
            _ => false,
        }
    }

    /// Whether the line that `text` starts with is no record: a comment, or the `\.` that ends a dump of `COPY`.
    pub(super) fn skips_line(&self, text: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|comment| text.starts_with(comment.as_bytes()))
            || (self.has_backslashes() && matches!(text, [b'\\', b'.'] | [b'\\', b'.', b'\n' | b'\r', ..]))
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
