//! Keeps what is excluded out of a bad row's record, and so out of `__rejects`.

use super::documents::{Broken, members, rewrite};
use crate::source::{Mapping, Record};

const WITHHELD: &str = "(withheld, since it may hold what `source.exclude` names)";

pub(super) fn redacted(mapping: &Mapping, mut record: Record) -> Record {
    if mapping.hides_anything() && !record.is_redacted {
        let is_object = members(&record.raw).is_some();
        record.raw =
            if is_object { redact(mapping, &record.raw, &Paths::default(), 0) } else { WITHHELD.into() };
    }
    record
}

/// What is left of the mapping's paths at some place in a record.
#[derive(Default)]
struct Paths<'a> {
    excluded: Vec<&'a str>,
    /// Those under `rename`. What they lift is stored anyway, and is needed to load the mended record.
    lifted: Vec<&'a str>,
    /// Whether the place is within something excluded.
    is_hidden: bool,
}

/// An envelope may have the row anywhere, so every object in one is taken for the row.
fn redact<'a>(mapping: &'a Mapping, json: &str, above: &Paths<'a>, depth: usize) -> String {
    let may_be_row = depth == 0 || mapping.has_envelope;
    if !may_be_row && above.excluded.is_empty() && !above.is_hidden {
        return json.to_owned();
    }
    let redacted = rewrite(json, depth, |name, value| {
        let Some(name) = name else {
            return Ok((!above.is_hidden).then(|| redact(mapping, value, above, depth + 1)));
        };
        let excluded = mapping.excluded.iter().map(String::as_str).filter(|_| may_be_row);
        let lifted =
            mapping.renamed.iter().map(|(path, _)| path.as_str()).filter(|_| may_be_row && !above.is_hidden);
        let below = |path| mapping.below(path, name);
        let excluded: Vec<&str> = excluded.chain(above.excluded.iter().copied()).filter_map(below).collect();
        let lifted: Vec<&str> = lifted.chain(above.lifted.iter().copied()).filter_map(below).collect();
        let is_hidden = (above.is_hidden && !lifted.contains(&"")) || excluded.contains(&"");
        let is_way_to_lifted = !lifted.is_empty() && value.starts_with('{');
        Ok((!is_hidden || is_way_to_lifted)
            .then(|| redact(mapping, value, &Paths { excluded, lifted, is_hidden }, depth + 1)))
    });
    redacted.unwrap_or_else(|Broken| "null".into())
}
