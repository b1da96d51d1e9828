//! What a survey has to find out about each of a file's columns. For most, after the first run, that is nothing.

use mergeline_core::{data::ColumnType, source::ReadRequest};

use crate::{
    names::Names,
    notation::{Notation, TimeFormat},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    Type,
    /// The fields of its documents: it is a struct, which may gain some, or one of them becomes a column.
    Fields,
}

/// A request's columns, by the names that they have in the table.
pub(crate) struct Known<'a> {
    request: &'a ReadRequest,
    columns: Names,
}

impl<'a> Known<'a> {
    pub(crate) fn new(request: &'a ReadRequest) -> Self {
        let mut columns = Names::default();
        for (at, column) in request.columns.iter().enumerate() {
            request.mapping.name_of(&column.name).map(|name| columns.insert(&name, at));
        }
        Self { request, columns }
    }

    /// The type of the file's column `name`, if it is settled.
    pub(crate) fn ty(&self, name: &str) -> Option<&ColumnType> {
        self.columns.find(&self.request.mapping.name_of(name)?).map(|at| &self.request.columns[at].ty)
    }

    pub(crate) fn need(&self, name: &str) -> Need {
        match self.ty(name) {
            _ if self.request.mapping.lifts_from(name) => Need::Fields,
            Some(ty) if ty.has_fields() => Need::Fields,
            None if self.request.mapping.name_of(name).is_some() => Need::Type,
            _ => Need::Nothing,
        }
    }

    /// The notation by which the type of the file's column `name` is inferred. `date_format` would take an order
    /// number such as 10010130 for a day, and the next for a bad row.
    pub(crate) fn notation(&self, name: &str, mut shared: Notation) -> Notation {
        let ReadRequest { mapping, key, partition_column, .. } = self.request;
        if let Some(TimeFormat::Shared(pattern)) = &shared.times.format {
            let own = Names::of_file([name], mapping);
            let is_it = |other: &String| own.gives(other, mapping);
            if key.iter().any(is_it) && !partition_column.iter().any(is_it) {
                shared.times.format = Some(TimeFormat::SharedButNumbers(pattern.clone()));
            }
        }
        shared
    }
}
