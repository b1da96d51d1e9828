//! Bare `NaN` and `Infinity`, which Python writes although JSON has neither.
//!
//! They are put in quotes for the parser, with their first letter escaped. Any parser reads the usual word from
//! that, and inference can still tell it from a string that the file had.

use memchr::memmem;

use super::{
    array::string_end,
    objects::{Objects, Rewrite},
};

/// Each word, and what stands in its place.
const WORDS: [(&str, &str); 3] =
    [("NaN", r#""\u004eaN""#), ("Infinity", r#""\u0049nfinity""#), ("-Infinity", r#""\u002dInfinity""#)];

pub(super) fn put_in_quotes(objects: &mut Objects) {
    if WORDS[..2].iter().any(|(word, _)| memmem::find(objects.text().as_bytes(), word.as_bytes()).is_some()) {
        objects.rewrite(|json| quoted(json).map_or(Rewrite::Keep, Rewrite::As));
    }
}

/// `None` if `json` has no such word outside its strings.
fn quoted(json: &str) -> Option<String> {
    let (bytes, mut out, mut copied, mut at) = (json.as_bytes(), String::new(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        if byte == b'"' {
            at = string_end(bytes, at + 1)?;
        } else if let Some((word, stand_in)) =
            WORDS.iter().find(|(word, _)| bytes[at..].starts_with(word.as_bytes()))
        {
            out.extend([&json[copied..at], stand_in]);
            at += word.len();
            copied = at;
        } else {
            at += 1;
        }
    }
    (copied > 0).then(|| out + &json[copied..])
}

/// The word, if `json` stands for a bare one.
#[inline]
pub(super) fn bare_word(json: &str) -> Option<&'static str> {
    WORDS.iter().find(|(_, stand_in)| *stand_in == json).map(|(word, _)| *word)
}

/// The document `json` with plain strings for the words, if it has any.
pub(super) fn as_plain_strings(json: &str) -> Option<String> {
    let found = WORDS.iter().filter(|(_, stand_in)| json.contains(stand_in));
    found.fold(None, |text: Option<String>, (word, stand_in)| {
        Some(text.as_deref().unwrap_or(json).replace(stand_in, &format!("\"{word}\"")))
    })
}
