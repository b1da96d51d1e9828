//! `null_if`.

use mergeline_core::data::text::is_null_word;

/// The values that mean NULL.
#[derive(Debug, Clone)]
pub(crate) struct NullWords {
    words: Vec<String>,
    longest: usize,
}

impl NullWords {
    pub(crate) fn new(words: &[String]) -> Self {
        Self { words: words.to_vec(), longest: words.iter().map(String::len).max().unwrap_or(0) }
    }

    /// The setting that adds `more`. The option replaces its default, so it has the whole list.
    pub(crate) fn setting_with<'a>(&'a self, more: impl IntoIterator<Item = &'a str>) -> String {
        let list: serde_json::Value = self.iter().chain(more).collect();
        format!("`source.null_if: {list}`")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    /// A quick test that nearly all values fail: whether `field` is short enough to be a word, or may be once trimmed.
    #[inline]
    pub(crate) fn may_match(&self, field: &str) -> bool {
        field.len() <= self.longest || !super::is_plainly_trimmed(field)
    }

    #[inline]
    pub(crate) fn contains(&self, field: &str) -> bool {
        field.len() <= self.longest && self.words.iter().any(|word| word.bytes().eq(field.bytes()))
    }
}

/// Whether exports commonly write `text` for NULL, as MySQL does a date of zeros.
pub(crate) fn may_mean_null(text: &str) -> bool {
    is_null_word(text) || text.starts_with("0000-00-00")
}
