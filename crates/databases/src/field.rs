//! A source's column, and how its cells become values.
//!
//! A value goes to a column of another type by way of its text, so it fits, or makes a bad row, as it would in a
//! file. Nothing is ever rounded.

use std::collections::BTreeSet;

use mergeline_core::{
    Error, Result,
    data::{ColumnType, Value, fold_name},
    quoted,
    source::Mapping,
};

#[derive(Clone)]
pub(crate) struct Field {
    pub name: String,
    /// The type that holds its values, as far as one of ours does.
    pub ty: ColumnType,
    /// The engine's name for its type, if that is no text but travels as such.
    pub foreign_type: Option<String>,
    pub encoding: Encoding,
    /// What makes the SQL for a value in that encoding from the SQL for the column, unless they are the same.
    pub conversion: Option<fn(&str) -> String>,
    /// Whether its values are downloaded. Those of an excluded column never leave the database.
    pub is_fetched: bool,
    /// Whether there was anything to tell its type by.
    pub is_typed: bool,
    /// Whether a row leaves it as it was.
    pub has_gaps: bool,
    /// Whether it is text that is made to be compared.
    pub is_position: bool,
}

/// What the bytes of a cell are.
#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    /// The value as a file would spell it.
    Text,
    /// The engine's own. The function gives a value of the type or, failing that, its text or its bytes.
    Own(fn(&[u8], &ColumnType) -> Value),
}

impl Encoding {
    pub(crate) const BYTES: Self = Self::Own(|bytes, _| Value::Bytes(bytes.to_vec()));
}

impl Field {
    pub(crate) fn new(name: impl Into<String>, ty: ColumnType, encoding: Encoding) -> Self {
        Self {
            name: name.into(),
            ty,
            foreign_type: None,
            encoding,
            conversion: None,
            is_fetched: true,
            is_typed: true,
            has_gaps: false,
            is_position: false,
        }
    }

    /// The value in `cell` or, if that is not of the field's type, its text or its bytes.
    pub(crate) fn value(&self, cell: &[u8]) -> Value {
        match self.encoding {
            Encoding::Text => from_text(cell, &self.ty),
            Encoding::Own(decode) => decode(cell, &self.ty),
        }
    }

    /// The value in `cell` as a `ty`, if it fits.
    pub(crate) fn value_as(&self, cell: &[u8], ty: &ColumnType) -> Option<Value> {
        match (self.value(cell), ty) {
            (value @ Value::String(_), ColumnType::String) | (value @ Value::Bytes(_), ColumnType::Bytes) => {
                Some(value)
            }
            (Value::String(text), _) => Value::parse(&text, ty),
            (Value::Bytes(_), _) if self.ty != ColumnType::Bytes => None,
            (value, _) if self.ty == *ty => Some(value),
            (value, _) => Value::parse(&value.to_string(), ty),
        }
    }
}

pub(crate) fn from_text(cell: &[u8], ty: &ColumnType) -> Value {
    match str::from_utf8(cell) {
        Ok(text) => Value::parse(text, ty).unwrap_or_else(|| Value::String(text.to_owned())),
        Err(_) => Value::Bytes(cell.to_vec()),
    }
}

/// Refuses fields that a table could not tell apart, and marks those that `mapping` has no use for.
pub(crate) fn apply_mapping(fields: &mut [Field], mapping: &Mapping) -> Result<()> {
    let mut names = BTreeSet::new();
    for field in fields {
        if !names.insert(fold_name(&field.name)) {
            return Err(Error::refused(format!("the source has two columns named {}", quoted(&field.name)))
                .with_hint("read it with `sql`, and give one of them another name with AS"));
        }
        field.is_fetched = mapping.name_of(&field.name).is_some() || mapping.lifts_from(&field.name);
    }
    Ok(())
}
