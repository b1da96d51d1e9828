//! The tables and views that a strategy keeps.

use super::{Query, Table};

/// A view. The runner creates it, and replaces it when its query changes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct View {
    /// Its name.
    pub name: String,
    /// Its rows, which come from the layout's tables alone.
    pub query: Query,
}

/// Everything that a strategy stores for one target. Readers query the table or view that has the
/// target's own name.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Layout {
    /// The tables.
    pub tables: Vec<Table>,
    /// The views.
    pub views: Vec<View>,
}

impl Layout {
    /// A layout of `tables`.
    pub fn new(tables: impl IntoIterator<Item = Table>) -> Self {
        Self { tables: tables.into_iter().collect(), views: Vec::new() }
    }

    /// Adds a view.
    #[must_use]
    pub fn with_view(mut self, name: impl Into<String>, query: Query) -> Self {
        self.views.push(View { name: name.into(), query });
        self
    }

    /// The names of the tables, then of the views.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tables.iter().map(|table| &table.name).chain(self.views.iter().map(|view| &view.name))
    }
}
