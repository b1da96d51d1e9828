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

/// Text that starts as a document does, and is none. Nothing tells where its fields are.
#[derive(Debug)]
pub(super) struct Broken;

/// The value at `path` in `json`, unless there is none.
pub(super) fn pick<'a>(mapping: &Mapping, json: &'a str, path: &str) -> Result<Option<Cow<'a, str>>, Broken> {
    if path.is_empty() {
        return Ok(Some(json.into()));
    }
    if let Some(inner) = quoted_document(json)? {
        return Ok(pick(mapping, &inner, path)?.map(|value| value.into_owned().into()));
    }
    let members = members(json).unwrap_or_default().into_iter();
    let mut found =
        members.filter_map(|(name, value)| pick(mapping, value, mapping.below(path, &name)?).transpose());
    found.next().transpose()
}

/// `json` without the values at `paths`. A path goes through an array to each of its items.
pub(super) fn prune(mapping: &Mapping, json: &str, paths: &[&str], depth: usize) -> Result<String, Broken> {
    if paths.is_empty() {
        return Ok(json.to_owned());
    }
    rewrite(json, depth, |name, value| match name.map(|name| mapping.all_below(paths, name)) {
        Some(below) if below.contains(&"") => Ok(None),
        Some(below) => prune(mapping, value, &below, depth + 1).map(Some),
        None => prune(mapping, value, paths, depth + 1).map(Some),
    })
}

/// `json`, which lies at `depth`, with what `change` gives for each member or item. A member has a name.
pub(super) fn rewrite(
    json: &str,
    depth: usize,
    change: impl Fn(Option<&str>, &str) -> Result<Option<String>, Broken>,
) -> Result<String, Broken> {
    if depth > DEEPEST {
        return Err(Broken);
    }
    if let Some(inner) = quoted_document(json)? {
        return Ok(Json::from(rewrite(&inner, depth + 1, change)?).to_string());
    }
    let mut kept = Vec::new();
    match json.trim_start().chars().next() {
        Some('{') => {
            for (name, value) in members(json).ok_or(Broken)? {
                kept.extend(change(Some(&name), value)?.map(|value| format!("{}:{value}", Json::from(name))));
            }
            Ok(format!("{{{}}}", kept.join(",")))
        }
        Some('[') => {
            for item in serde_json::from_str::<Vec<&RawValue>>(json).map_err(|_| Broken)? {
                kept.extend(change(None, item.get())?);
            }
            Ok(format!("[{}]", kept.join(",")))
        }
        _ => Ok(json.to_owned()),
    }
}

/// The document whose text the JSON string `json` holds. Many exports nest documents so, and some twice.
fn quoted_document(json: &str) -> Result<Option<String>, Broken> {
    if !json.starts_with('"') {
        return Ok(None);
    }
    let inner: String = serde_json::from_str(json).map_err(|_| Broken)?;
    if !(inner.trim_start().starts_with(['{', '[', '"']) && inner.contains('{')) {
        return Ok(None);
    }
    serde_json::from_str(&inner)
        .map(|document: &RawValue| Some(document.get().to_owned()))
        .map_err(|_| Broken)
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
        assert_eq!(pick(&mapping, json, "a.b.n").unwrap().unwrap(), "1.10");
        assert_eq!(pick(&mapping, json, "q.pan").unwrap().unwrap(), "4");
        assert_eq!(pick(&mapping, json, "items.n").unwrap(), None);
        assert_eq!(
            prune(&mapping, json, &["items.pan", "q.pan"], 0).unwrap(),
            r#"{"a.b":{"N": 1.10},"items":[{"n":2},3],"q":"{}"}"#
        );
    }

    #[test]
    fn no_field_hides_in_text_that_is_nearly_json() {
        let (mapping, quote) = (Mapping::default(), |text: &str| Json::from(text).to_string());
        for text in [r#"{"pan": 4, "x": NaN}"#, r#" [{"pan": 4"#, "{'pan': 4}"] {
            assert!(prune(&mapping, &quote(text), &["pan"], 0).is_err(), "{text}");
            assert!(pick(&mapping, &quote(text), "pan").is_err(), "{text}");
        }
        assert_eq!(
            prune(&mapping, &quote(&quote(r#"{"pan":4}"#)), &["pan"], 0).unwrap(),
            quote(&quote("{}"))
        );
        assert_eq!(prune(&mapping, &quote("[sic] cash"), &["pan"], 0).unwrap(), quote("[sic] cash"));
    }
}
