//! A table and its index, as a strategy asks for them. The same value names the table in queries and writes.

use crate::{data::Column, partition::Partitioning};

/// A table as a strategy wants it. The runner creates it, or adds the columns that it lacks.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// Its name, which may start with a schema or dataset and a dot.
    pub name: String,
    /// Its columns.
    pub columns: Vec<Column>,
    /// How it is divided, on sinks that have partitions.
    pub partitioning: Option<Partitioning>,
    /// The columns that the user asked to cluster on, if any. The default is [`key`](Self::key).
    pub cluster_by: Option<Vec<String>>,
    /// The columns by which plans look rows up.
    pub key: Vec<String>,
    /// Whether each key is there once and never NULL. The runner verifies it when it adopts the table.
    pub unique: bool,
    /// Whether the table is someone else's: it must exist, and gets no new column and no index.
    pub borrowed: bool,
}

impl Table {
    /// A table with no partitions and no key.
    pub fn new(name: impl Into<String>, columns: Vec<Column>) -> Self {
        let name = name.into();
        Self {
            name,
            columns,
            partitioning: None,
            cluster_by: None,
            key: vec![],
            unique: false,
            borrowed: false,
        }
    }

    /// Says that plans look rows up by `key`, which several rows may share.
    #[must_use]
    pub fn keyed_by(self, key: &[String]) -> Self {
        Self { key: key.to_vec(), unique: false, ..self }
    }

    /// Says that `key` identifies a row.
    #[must_use]
    pub fn unique_by(self, key: &[String]) -> Self {
        Self { key: key.to_vec(), unique: true, ..self }
    }

    /// Adds columns at the end.
    #[must_use]
    pub fn with_columns(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.columns.extend(columns);
        self
    }

    /// Marks the table as [borrowed](Self#structfield.borrowed).
    #[must_use]
    pub fn borrowed(self) -> Self {
        Self { borrowed: true, ..self }
    }

    /// The index that lets cost follow the batch: on the key or, without one, on the partition column.
    pub fn index(&self) -> Option<Index> {
        match &self.partitioning {
            _ if self.borrowed => None,
            _ if !self.key.is_empty() => Some(Index::new(self.key.clone(), self.unique)),
            Some(partitioning) => Some(Index::new(vec![partitioning.column.name.clone()], false)),
            None => None,
        }
    }
}

/// An index over all rows of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Index {
    /// Its columns, in order.
    pub columns: Vec<String>,
    /// Whether it refuses duplicates.
    pub unique: bool,
}

impl Index {
    /// An index on `columns`.
    pub fn new(columns: Vec<String>, unique: bool) -> Self {
        Self { columns, unique }
    }
}
