//! Keeps the fields of excluded columns out of a bad row's record.

use mergeline_core::source::{Mapping, Record};

use super::{dialect::Dialect, general, header::Header};

/// Empties the fields that a mapping hides, so that a mended record still loads under the file's header.
pub(super) struct Redactor {
    dialect: Dialect,
    /// One for each name in the header.
    is_hidden: Vec<bool>,
}

impl Redactor {
    /// `None` if nothing is hidden.
    pub(super) fn new(header: &Header, mapping: &Mapping) -> Option<Self> {
        let is_hidden = header.names.iter().map(|name| name.is_empty() || mapping.hides(name));
        mapping
            .hides_anything()
            .then(|| Self { dialect: header.dialect.clone(), is_hidden: is_hidden.collect() })
    }

    /// `record` must have the header's fields. In any other, no field is known by its place.
    pub(super) fn redact(&self, mut record: Record) -> Record {
        let (mut kept, mut start) = (Vec::new(), 0);
        for (at, is_hidden) in self.is_hidden.iter().enumerate() {
            if start > record.raw.len() {
                break;
            }
            let Ok(field) = general::field(record.raw.as_bytes(), start, at == 0, &self.dialect) else {
                return record;
            };
            kept.push(if *is_hidden { "" } else { &record.raw[start..field.end] });
            start = field.end + 1;
        }
        (record.raw, record.is_redacted) = (kept.join(&char::from(self.dialect.delimiter).to_string()), true);
        record
    }
}
