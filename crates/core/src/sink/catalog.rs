//! What a sink found in the database. A commit is planned for these definitions, and is stale if they change.

use std::collections::BTreeMap;

use crate::{data::Column, plan::Index};

/// The relations that exist, under the names by which they were asked for.
pub type Catalog = BTreeMap<String, Relation>;

/// Whether a relation stores rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelationKind {
    /// A table that can be written.
    Table,
    /// A view, or anything else that can only be read.
    View,
}

/// A table or view as it is. Two inspections are equal unless its definition changed between them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relation {
    /// Table or view.
    pub kind: RelationKind,
    /// The columns that can be written, in order. They may be left out for a view.
    pub columns: Vec<Column>,
    /// The columns that refuse NULL.
    pub not_null: Vec<String>,
    /// The columns that it fills by itself when an insert leaves them out: by a default, a sequence or
    /// an identity. A [write](crate::plan::Write) may then lack them.
    pub defaults: Vec<String>,
    /// The one of those that turns NULL into a new number, so that it neither stores NULL nor refuses it.
    pub row_id: Option<String>,
    /// Its indexes.
    pub indexes: Vec<Index>,
    /// Whether the engine keeps each partition apart, so that no index can be unique across them.
    pub is_split: bool,
    /// The tables whose foreign keys would delete or change their rows along with a row of this one.
    pub dependants: Vec<String>,
}

impl Relation {
    /// A relation with no constraint and no index.
    pub fn new(kind: RelationKind, columns: Vec<Column>) -> Self {
        Self {
            kind,
            columns,
            not_null: Vec::new(),
            defaults: Vec::new(),
            row_id: None,
            indexes: Vec::new(),
            is_split: false,
            dependants: Vec::new(),
        }
    }
}
