//! Fields of JSON documents, taken out or left out by their paths. All else keeps its text, digit for digit.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value as Json, value::RawValue};

use crate::source::Mapping;

/// Arrays within arrays are the one way in which a path can lead deeper than it is long.
const DEEPEST: usize = 100;

/// The value at `path` in `json`, unless there is none.
pub(super) fn pick<'a>(mapping: &Mapping, json: &'a str, path: &str) -> Option<Cow<'a, str>> {
    if path.is_empty() {
        return Some(json.into());
    }
    if let Some(inner) = quoted_document(json) {
        return pick(mapping, &inner, path).map(|value| value.into_owned().into());
    }
    members(json)?.into_iter().find_map(|(name, value)| pick(mapping, value, mapping.below(path, &name)?))
}

/// `json` without the values at `paths`. A path goes through an array to each of its items.
pub(super) fn prune(mapping: &Mapping, json: &str, paths: &[&str], depth: usize) -> String {
    if paths.is_empty() {
        return json.to_owned();
    }
    rewrite(json, depth, |name, value| match name.map(|name| mapping.all_below(paths, name)) {
        Some(below) if below.contains(&"") => None,
        Some(below) => Some(prune(mapping, value, &below, depth + 1)),
        None => Some(prune(mapping, value, paths, depth + 1)),
    })
}

/// `json`, which lies at `depth`, with what `change` gives for each member or item. A member has a name.
pub(super) fn rewrite(
    json: &str,
    depth: usize,
    change: impl Fn(Option<&str>, &str) -> Option<String>,
) -> String {
    if depth > DEEPEST {
        return "null".into();
    }
    if let Some(inner) = quoted_document(json) {
        return Json::from(rewrite(&inner, depth + 1, change)).to_string();
    }
    if let Some(members) = members(json) {
        let kept = members.iter().filter_map(|(name, value)| {
            change(Some(name), value).map(|value| format!("{}:{value}", Json::from(name.as_str())))
        });
        return format!("{{{}}}", kept.collect::<Vec<_>>().join(","));
    }
    match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(items) => {
            format!(
                "[{}]",
                items.iter().filter_map(|item| change(None, item.get())).collect::<Vec<_>>().join(",")
            )
        }
        // An object that cannot be taken apart, for half of a surrogate pair in a name, may hold anything.
        Err(_) if json.starts_with('{') => "null".into(),
        Err(_) => json.to_owned(),
    }
}

/// The object or array whose text the JSON string `json` holds. Many exports nest documents so.
fn quoted_document(json: &str) -> Option<String> {
    let inner: String = serde_json::from_str(json.starts_with('"').then_some(json)?).ok()?;
    let document: &RawValue = serde_json::from_str(&inner).ok()?;
    document.get().starts_with(['{', '[']).then(|| document.get().to_owned())
}

/// The names and values in `json`, in their order, if it is an object.
pub(super) fn members(json: &str) -> Option<Vec<(String, &str)>> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_map(Members).ok().filter(|_| parser.end().is_ok())
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            members.push((name, value.get()));
        }
        Ok(members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_through_arrays_quotes_and_dotted_names() {
        let (mapping, json) = (
            Mapping::default(),
            r#"{"a.b": {"N": 1.10}, "items": [{"pan": 1, "n": 2}, 3], "q": "{\"pan\":4}"}"#,
        );
        assert_eq!(pick(&mapping, json, "a.b.n").unwrap(), "1.10");
        assert_eq!(pick(&mapping, json, "q.pan").unwrap(), "4");
        assert_eq!(pick(&mapping, json, "items.n"), None);
        assert_eq!(
            prune(&mapping, json, &["items.pan", "q.pan"], 0),
            r#"{"a.b":{"N": 1.10},"items":[{"n":2},3],"q":"{}"}"#
        );
    }
}
