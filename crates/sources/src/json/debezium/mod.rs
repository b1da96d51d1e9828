//! Debezium's change events as rows: the row of each, whether it is a delete, and its [`position`] in the log.
//!
//! An event may come with its schema, which alone says that a number is a [date or a decimal](logical).

mod event;
mod logical;
mod placeholder;
mod position;

use std::collections::{BTreeSet, HashMap};

use mergeline_core::{data::ColumnType, quoted};

use self::{
    event::Event,
    logical::Kind,
    placeholder::{UNAVAILABLE, is_long_value, is_unavailable},
};
use super::{
    object::member,
    objects::{Objects, Rewrite},
};
use crate::{
    infer::{BOOL, TEXT},
    known::Known,
    misfit::Fault,
    scan::Scan,
    spelling::{write, write_key},
    survey::{Shape, Survey},
};

const DELETED: &str = "_deleted";
const POSITION: &str = "_position";

/// Replaces each event among `objects` by its row.
pub(super) fn unwrap(objects: &mut Objects, scan: &Scan) {
    let mut seen = Seen::default();
    let known = Known::new(scan.request);
    objects.rewrite(|json| match Event::parse(json, scan) {
        Ok(Some(event)) => {
            seen.take_in(&event, &known, scan).map_or_else(Rewrite::Bad, |()| Rewrite::As(seen.row(&event)))
        }
        Ok(None) => Rewrite::Skip,
        Err(fault) => Rewrite::Bad(fault),
    });
    objects.warnings = seen.warnings(scan);
    (objects.declared, objects.unchanged) = (seen.declared, Some(UNAVAILABLE));
}

/// What the events of one block have shown so far.
#[derive(Default)]
struct Seen {
    /// The text of the last event's schema, which most events repeat.
    schema: Option<String>,
    /// What the fields of its row mean.
    kinds: HashMap<String, Kind>,
    declared: Survey,
    tables: BTreeSet<String>,
    lacks_schema: bool,
}

impl Seen {
    fn take_in(&mut self, event: &Event, known: &Known, scan: &Scan) -> Result<(), Fault> {
        if self.schema.as_deref() != event.schema {
            let fields = event.schema.map_or(Some(Vec::new()), logical::row_fields);
            let fields = fields.ok_or_else(|| Fault::new("the event's schema does not describe its row"))?;
            for (name, kind) in &fields {
                self.declare(name, kind.shape(0))?;
            }
            self.schema = event.schema.map(String::from);
            self.kinds = fields.into_iter().collect();
            for (name, kind) in &mut self.kinds {
                if matches!(kind, Kind::Plain(TEXT)) && holds_documents(name, known) {
                    *kind = Kind::Document;
                }
            }
        }
        for (name, _) in event.row.iter().filter(|_| event.schema.is_none()) {
            self.lacks_schema = true;
            if !self.kinds.contains_key(name.as_ref()) {
                self.kinds.insert(name.to_string(), kind_without_schema(name, known, scan));
            }
        }
        self.tables.extend(event.table.clone());
        self.declare(DELETED, Shape::scalar(BOOL))?;
        self.declare(POSITION, Shape::scalar(TEXT))
    }

    fn declare(&mut self, name: &str, shape: Shape) -> Result<(), Fault> {
        self.declared.column(name).map(|own| own.merge(shape)).map_err(|error| Fault::new(error.message()))
    }

    /// The flat object for the event that was taken in last.
    fn row(&self, Event { row, before, is_delete, position, .. }: &Event) -> String {
        let mut out = String::from("{");
        for (name, value) in row {
            write_key(name, &mut out);
            let value = if is_unavailable(value) {
                member(before, name).filter(|old| is_long_value(old))
            } else {
                Some(*value)
            };
            match value {
                Some(value) => self.kinds.get(name.as_ref()).unwrap_or(&Kind::Any).write(value, &mut out),
                None => out.push_str(if *is_delete { "null" } else { UNAVAILABLE }),
            }
            out.push(',');
        }
        write(&mut out, format_args!(r#""{DELETED}":{is_delete},"{POSITION}":"{position}"}}"#));
        out
    }

    fn warnings(&self, scan: &Scan) -> Vec<String> {
        let untyped = (self.lacks_schema && scan.request.stored.is_empty()).then(|| {
            "the events have no schema, so dates, times and decimals come as numbers and base64; declare dates and times \
             under `target.columns`, give times and timestamps their unit under `source.formats`, and set the connector's \
             `decimal.handling.mode=string`".to_owned()
        });
        let names: Vec<String> = self.tables.iter().take(2).map(quoted).collect();
        let mixed = (names.len() > 1).then(|| {
            format!(
                "the events are of several tables, such as {}, and all go into this one",
                names.join(" and ")
            )
        });
        untyped.into_iter().chain(mixed).collect()
    }
}

/// Connectors send a document as a string.
fn holds_documents(name: &str, known: &Known) -> bool {
    known.ty(name).is_some_and(|ty| !ty.is_comparable())
}

/// Of the numbers, only a date's is known by its column's type, since it always counts days.
fn kind_without_schema(name: &str, known: &Known, scan: &Scan) -> Kind {
    let in_table = scan.request.mapping.name_of(name).unwrap_or_default();
    let has_format = scan.options.format_of(&in_table, &ColumnType::Date).is_some();
    match known.ty(name) {
        Some(ColumnType::Date) if !has_format => Kind::Days,
        _ if holds_documents(name, known) => Kind::Document,
        _ => Kind::Any,
    }
}
