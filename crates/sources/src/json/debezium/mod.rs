//! Debezium's change events as rows: the row of each, whether it is a delete, and its [`position`] in the log.
//!
//! An event may come with its schema, which alone says that a number is a [date or a decimal](logical).

mod logical;
mod position;

use std::collections::BTreeSet;

use mergeline_core::{data::ColumnType, quoted};

use self::logical::Kind;
use super::{
    object::{self, Members, unquoted},
    objects::{Objects, Rewrite},
    rows::not_an_object,
};
use crate::{
    infer::{BOOL, TEXT},
    known::Known,
    misfit::Fault,
    scan::Scan,
    spelling::{write, write_string},
    survey::{Shape, Survey},
};

const DELETED: &str = "_deleted";
const POSITION: &str = "_position";

/// What an event has for a long value that PostgreSQL did not log, because it did not change.
const UNAVAILABLE: &str = r#""__debezium_unavailable_value""#;

/// Replaces each event among `objects` by its row.
pub(super) fn unwrap(objects: &mut Objects, scan: &Scan) {
    let mut events = Events {
        scan,
        known: Known::new(scan.request),
        schema: None,
        declared: Survey::default(),
        tables: BTreeSet::new(),
        lacks_schema: false,
    };
    objects.rewrite(|json| events.row(json).unwrap_or_else(Rewrite::Bad));
    objects.warnings = events.warnings();
    (objects.declared, objects.unchanged) = (events.declared, Some(UNAVAILABLE));
}

/// What the events of one block have shown so far.
struct Events<'a> {
    scan: &'a Scan<'a>,
    known: Known<'a>,
    /// The last schema's text, and the row's fields in it. Most events repeat it.
    schema: Option<(String, Vec<(String, Kind)>)>,
    declared: Survey,
    tables: BTreeSet<String>,
    lacks_schema: bool,
}

/// The value of `key` among `members`, unless it is absent or null.
fn member<'a>(members: &Members<'a>, key: &str) -> Option<&'a str> {
    members.iter().find(|(name, value)| name == key && *value != "null").map(|(_, value)| *value)
}

impl Events<'_> {
    fn row(&mut self, json: &str) -> Result<Rewrite, Fault> {
        let outer = self.members(Some(json).filter(|json| json.trim() != "null"))?;
        let is_wrapped = outer.iter().any(|(key, _)| key == "payload") && member(&outer, "op").is_none();
        let schema = member(&outer, "schema").filter(|_| is_wrapped);
        let event = if is_wrapped { self.members(member(&outer, "payload"))? } else { outer };
        // A tombstone follows a delete, for the sake of Kafka's compaction.
        if event.is_empty() {
            return Ok(Rewrite::Skip);
        }
        let is_delete = match member(&event, "op").and_then(unquoted).as_deref() {
            Some("c" | "u" | "r") => false,
            Some("d") => true,
            Some("m") => return Ok(Rewrite::Skip),
            op => return Err(no_change(op)),
        };
        let (before, source) =
            (self.members(member(&event, "before"))?, self.members(member(&event, "source"))?);
        let row = if is_delete { before.clone() } else { self.members(member(&event, "after"))? };
        if row.is_empty() {
            return Err(no_change(None));
        }
        let position = position::of(&source, member(&event, "op") == Some("\"r\""))?;
        self.note(schema, &source)?;

        let mut out = String::from("{");
        for (name, value) in &row {
            // With `REPLICA IDENTITY FULL`, the old row has what the new one lacks. Otherwise it has NULLs.
            let value = if is_unavailable(value) {
                member(&before, name).filter(|old| !is_unavailable(old))
            } else {
                Some(*value)
            };
            write_string(&mut out, |out| out.push_str(name));
            out.push(':');
            match value {
                Some(value) => self.kind_of(name, schema.is_some()).write(value, &mut out),
                None => out.push_str(if is_delete { "null" } else { UNAVAILABLE }),
            }
            out.push(',');
        }
        write(&mut out, format_args!(r#""{DELETED}":{is_delete},"{POSITION}":"{position}"}}"#));
        Ok(Rewrite::As(out))
    }

    /// The members of the object `json`. With no object, there are none.
    fn members<'t>(&self, json: Option<&'t str>) -> Result<Members<'t>, Fault> {
        let mut members = Members::new();
        json.map_or(Ok(()), |json| {
            object::split(json, &mut members).map_err(|error| not_an_object(json, &error, self.scan))
        })?;
        Ok(members)
    }

    /// Takes in the schema and the table of an event.
    fn note(&mut self, schema: Option<&str>, source: &Members) -> Result<(), Fault> {
        self.tables.extend(member(source, "table").and_then(unquoted).map(String::from));
        let mut shapes = Vec::new();
        match schema {
            Some(schema) if self.schema.as_ref().is_none_or(|(last, _)| last != schema) => {
                let fields = logical::row_fields(schema)
                    .ok_or_else(|| Fault::new("the event's schema does not describe its row"))?;
                shapes.extend(fields.iter().map(|(name, kind)| (name.clone(), kind.shape(0))));
                self.schema = Some((schema.to_owned(), fields));
            }
            None => self.lacks_schema = true,
            _ => {}
        }
        if !self.declared.has(DELETED) {
            shapes.extend([(DELETED.into(), Shape::scalar(BOOL)), (POSITION.into(), Shape::scalar(TEXT))]);
        }
        for (name, shape) in shapes {
            self.declared.column(&name).map_err(|error| Fault::new(error.message()))?.merge(shape);
        }
        Ok(())
    }

    /// With no schema, only a date's number is known by the column's type: it always counts days.
    fn kind_of(&self, name: &str, has_schema: bool) -> &Kind {
        match &self.schema {
            Some((_, fields)) if has_schema => {
                fields.iter().find(|(field, _)| field == name).map_or(&Kind::Any, |(_, kind)| kind)
            }
            _ if self.known.ty(name) == Some(&ColumnType::Date) && !self.has_format(name) => &Kind::Days,
            _ => &Kind::Any,
        }
    }

    fn has_format(&self, name: &str) -> bool {
        let name = self.scan.request.mapping.name_of(name).unwrap_or_default();
        self.scan.options.format_of(&name, &ColumnType::Date).is_some()
    }

    fn warnings(&self) -> Vec<String> {
        let untyped = (self.lacks_schema && self.scan.request.stored.is_empty()).then(|| {
            "the events have no schema, so dates, times and decimals come as numbers and base64; declare dates under \
             `target.columns`, give timestamps their unit under `source.formats`, and set the connector's \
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

/// The fault of an object with this `op` that changes no row.
fn no_change(op: Option<&str>) -> Fault {
    match op {
        Some("t") => Fault::new("the event is a TRUNCATE, which no row can stand for")
            .with_hint("empty the target, and load only the events after this one"),
        _ => Fault::new("this is no change event of Debezium's: it lacks a known `op`, or the row under `before` or `after`")
            .with_hint("export the table's topic with no transform that flattens it; for plain rows, remove `source.envelope`"),
    }
}

/// Whether `json` is [`UNAVAILABLE`], in the form that it has for some type of column.
fn is_unavailable(json: &str) -> bool {
    const AS_BYTES: &str = r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#;
    const AS_UUID: &str = r#""b68a35a7-17ad-35b3-af2a-ae46edb4545a""#;
    const AS_HSTORE: &str = r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#;
    if !json.starts_with(['[', '{']) {
        return [UNAVAILABLE, AS_BYTES, AS_HSTORE].contains(&json);
    }
    if json.len() > 500 {
        return false;
    }
    let items: Vec<&str> = json[1..json.len() - 1].split([',', ':']).map(str::trim).collect();
    let codes = UNAVAILABLE.trim_matches('"').bytes().map(Some);
    matches!(items[..], [UNAVAILABLE | AS_BYTES | AS_UUID] | [UNAVAILABLE, UNAVAILABLE])
        || items.iter().map(|item| item.parse().ok()).eq(codes)
}
