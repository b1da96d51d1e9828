//! A path such as `s3://bucket/in/*.csv`, and the keys that it matches. The rules are those of local paths.

use std::fmt;

use glob::Pattern;
use mergeline_core::{Error, Result};
use object_store::path::Path;

use crate::locate::{glob_of, is_glob, takes};

/// A bucket, with a key or a glob. A key is taken as it is typed, with no escapes.
pub(crate) struct Location {
    scheme: &'static str,
    pub(in crate::remote) bucket: String,
    pub(super) pattern: String,
    parts: Vec<Part>,
}

/// What a pattern has between two slashes.
enum Part {
    Name(String),
    Glob(Pattern),
    /// `**`, which stands for any number of folders.
    Folders(Pattern),
}

impl Location {
    pub(in crate::remote) fn parse(scheme: &'static str, url: &str) -> Result<Self> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (bucket, pattern) = rest.split_once('/').unwrap_or((rest, ""));
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err(Error::usage(format!("`{scheme}://` is not followed by the name of a bucket"))
                .with_hint(format!(
                    "write it as {scheme}://BUCKET/in/*.csv, with no glob, port or credentials before the key"
                )));
        }
        if pattern.starts_with('/') || Path::parse(pattern).is_err() {
            return Err(Error::usage(
                "a key may not hold `//`, a control character, or a folder `.` or `..`",
            ));
        }
        let parts = pattern.split('/').map(Part::parse).collect::<Result<_>>()?;
        Ok(Self { scheme, bucket: bucket.into(), pattern: pattern.into(), parts })
    }

    /// What every key that it matches starts with.
    pub(super) fn prefix(&self) -> &str {
        self.pattern.split(is_wildcard).next().unwrap_or_default()
    }

    /// Whether it matches keys in folders below its [prefix](Self::prefix).
    pub(super) fn goes_deeper(&self) -> bool {
        let rest = &self.pattern[self.prefix().len()..];
        rest.contains('/') || rest.contains("**")
    }

    pub(super) fn matches(&self, key: &str) -> bool {
        matches(&self.parts, &key.split('/').collect::<Vec<_>>())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}/{}", self.scheme, self.bucket, self.pattern)
    }
}

impl Part {
    fn parse(text: &str) -> Result<Self> {
        Ok(match text {
            "**" => Self::Folders(glob_of(text)?),
            _ if is_glob(text) => Self::Glob(glob_of(text)?),
            _ => Self::Name(text.into()),
        })
    }
}

fn is_wildcard(c: char) -> bool {
    is_glob(c.encode_utf8(&mut [0; 4]))
}

fn matches(parts: &[Part], names: &[&str]) -> bool {
    let ([part, later_parts @ ..], [name, later_names @ ..]) = (parts, names) else {
        return parts.is_empty() && names.is_empty();
    };
    match part {
        Part::Name(text) => text == name && matches(later_parts, later_names),
        Part::Glob(glob) => takes(glob, name) && matches(later_parts, later_names),
        Part::Folders(glob) => {
            let is_the_file = later_parts.is_empty() && later_names.is_empty();
            matches(later_parts, names) || (takes(glob, name) && (is_the_file || matches(parts, later_names)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_keys_as_it_would_files() {
        let keys =
            ["in/a.csv", "in/.b.csv", "in/_SUCCESS", "in/d=1/c.csv", "in/_temporary/0/e.csv", "into/f.csv"];
        for (pattern, wanted) in [
            ("in/*", "in/a.csv"),
            ("in/**", "in/a.csv in/d=1/c.csv"),
            ("in/**/*.csv", "in/a.csv in/d=1/c.csv"),
            ("in*/?.csv", "in/a.csv into/f.csv"),
            ("in/.*", "in/.b.csv"),
            ("in/_temporary/*/[a-e].csv", "in/_temporary/0/e.csv"),
            ("*/", ""),
        ] {
            let location = Location::parse("s3", &format!("s3://b/{pattern}")).unwrap();
            let matched: Vec<&str> = keys.into_iter().filter(|key| location.matches(key)).collect();
            assert_eq!(matched.join(" "), wanted, "{pattern}");
        }
    }
}
