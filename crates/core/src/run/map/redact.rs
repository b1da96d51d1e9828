//! Keeps what is excluded out of a bad row's record, and so out of `__rejects`.

use super::documents::{members, rewrite};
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

/// A record may wrap its row in an envelope, so every object in it is taken for the row.
fn redact<'a>(mapping: &'a Mapping, json: &str, above: &Paths<'a>, depth: usize) -> String {
    rewrite(json, depth, |name, value| {
        let Some(name) = name else {
            return (!above.is_hidden).then(|| redact(mapping, value, above, depth + 1));
        };
        let excluded = mapping.excluded.iter().map(String::as_str).chain(above.excluded.iter().copied());
        let lifted = mapping.renamed.iter().map(|(path, _)| path.as_str()).filter(|_| !above.is_hidden);
        let lifted = lifted.chain(above.lifted.iter().copied());
        let excluded: Vec<&str> = excluded.filter_map(|path| mapping.below(path, name)).collect();
        let lifted: Vec<&str> = lifted.filter_map(|path| mapping.below(path, name)).collect();
        let is_hidden = (above.is_hidden && !lifted.contains(&"")) || excluded.contains(&"");
        let is_way_to_lifted = !lifted.is_empty() && value.starts_with('{');
        (!is_hidden || is_way_to_lifted)
            .then(|| redact(mapping, value, &Paths { excluded, lifted, is_hidden }, depth + 1))
    })
}
