//! The shapes that an Avro schema gives its fields.

use apache_avro::schema::{Name, NamesRef, Schema};
use mergeline_core::data::MAX_NESTING;

use crate::{infer, json::Strings, limits::MAX_COLUMNS, survey::Shape};

pub(super) struct Shapes<'a> {
    names: &'a NamesRef<'a>,
    /// The records around the present field. One that holds itself has no regular shape.
    enclosing: Vec<&'a Name>,
    /// A named type may be used twice in each of many others, so a short schema can stand for billions of fields.
    nested_fields_left: usize,
}

impl<'a> Shapes<'a> {
    /// For the fields of the record called `root`.
    pub(super) fn new(names: &'a NamesRef<'a>, root: &'a Name) -> Self {
        Self { names, enclosing: vec![root], nested_fields_left: MAX_COLUMNS }
    }

    /// The shape of values of `schema`, which lie within `depth` arrays and records.
    pub(super) fn of(&mut self, schema: &'a Schema, depth: usize) -> Shape {
        match schema {
            Schema::Null => Shape::Unknown,
            Schema::Boolean => Shape::scalar(infer::BOOL),
            Schema::Int | Schema::Long => Shape::scalar(infer::INT | infer::NUMERIC | infer::FLOAT),
            Schema::Float | Schema::Double => Shape::scalar(infer::FLOAT),
            Schema::Decimal(decimal) => Shape::decimal(decimal.precision.get() as u32, decimal.scale as u32),
            Schema::BigDecimal => Shape::scalar(infer::NUMERIC),
            Schema::String | Schema::Enum(_) | Schema::Uuid(_) => Shape::scalar(infer::TEXT),
            Schema::Bytes | Schema::Fixed(_) => Shape::scalar(infer::BYTES),
            Schema::Date => Shape::scalar(infer::DATE | infer::TIMESTAMP),
            Schema::TimeMillis | Schema::TimeMicros => Shape::scalar(infer::TIME),
            Schema::TimestampMillis
            | Schema::TimestampMicros
            | Schema::TimestampNanos
            | Schema::LocalTimestampMillis
            | Schema::LocalTimestampMicros
            | Schema::LocalTimestampNanos => Shape::scalar(infer::TIMESTAMP),
            Schema::Union(union) => self.of_any(union.variants(), depth),
            Schema::Ref { name } => {
                self.names.get(name).map_or(Shape::Irregular, |named| self.of(named, depth))
            }
            Schema::Array(array) if depth < MAX_NESTING => {
                Shape::Array(Box::new(self.of(&array.items, depth + 1)))
            }
            Schema::Record(record)
                if depth < MAX_NESTING
                    && !self.enclosing.contains(&&record.name)
                    && record.fields.len() <= self.nested_fields_left =>
            {
                self.nested_fields_left -= record.fields.len();
                self.enclosing.push(&record.name);
                let shape = Shape::record(
                    record
                        .fields
                        .iter()
                        .map(|field| (field.name.as_str(), self.of(&field.schema, depth + 1))),
                );
                self.enclosing.pop();
                shape
            }
            Schema::Array(_) | Schema::Record(_) | Schema::Map(_) | Schema::Duration(_) => Shape::Irregular,
        }
    }

    fn of_any(&mut self, variants: &'a [Schema], depth: usize) -> Shape {
        let mut shape = Shape::Unknown;
        variants.iter().for_each(|variant| shape.merge(self.of(variant, depth)));
        shape
    }
}

/// What the values of `schema` are, if each that is not null is text, or each is bytes.
pub(super) fn strings_of(schema: &Schema) -> Option<Strings> {
    match schema {
        Schema::String => Some(Strings::Text),
        Schema::Bytes | Schema::Fixed(_) => Some(Strings::Bytes),
        Schema::Union(union) => match union.variants() {
            [only] | [Schema::Null, only] | [only, Schema::Null] => strings_of(only),
            _ => None,
        },
        _ => None,
    }
}
