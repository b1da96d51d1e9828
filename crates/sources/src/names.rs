//! Finds columns by name in constant time, so that a wide file costs no more for each value.

use std::collections::HashMap;

use mergeline_core::{
    data::{Column, fold_name, same_name},
    source::Mapping,
};

/// Distinct names, numbered in order. They match as [`same_name`](mergeline_core::data::same_name) does.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names(HashMap<String, usize>);

impl Names {
    pub(crate) fn of(columns: &[Column]) -> Self {
        columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// A file's `names`, both as they are and as the table has them.
    pub(crate) fn of_file<'a>(names: impl IntoIterator<Item = &'a str>, mapping: &Mapping) -> Self {
        let both =
            names.into_iter().flat_map(|name| [Some(name.to_owned()), mapping.name_of(name)]).flatten();
        Self(both.map(|name| fold_name(&name)).zip(0..).collect())
    }

    /// Whether the names [of a file](Self::of_file) have what a request calls `wanted`, which may be a path.
    pub(crate) fn gives(&self, wanted: &str, mapping: &Mapping) -> bool {
        let renamed = || mapping.name_of(wanted).filter(|name| !same_name(name, wanted));
        let parent = wanted.split('.').next().unwrap_or(wanted);
        self.find(wanted).is_some()
            || renamed().is_some_and(|name| self.find(&name).or(self.find(parent)).is_some())
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.0.get(name).or_else(|| self.0.get(&fold_name(name))).copied()
    }

    /// Numbers `name` as `at`, and says whether it is new.
    pub(crate) fn insert(&mut self, name: &str, at: usize) -> bool {
        self.0.insert(fold_name(name), at).is_none()
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self(names.into_iter().map(fold_name).zip(0..).collect())
    }
}
