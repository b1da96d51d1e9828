//! `rename`, `exclude` and `names` as rules about names. The runner applies them after any source.
//!
//! Their entries are *paths*: a column's name, perhaps followed by dots and the names of fields. A name may
//! have dots of its own, so a path is not split, but compared with the names that are there.

use std::collections::HashMap;

use super::snake_case::snake_case;
use crate::{
    data::{fold_name, same_name},
    spec::{NameStyle, SourceSpec},
};

/// What the runner does with a source's columns. By default, nothing.
///
/// A source need not heed it. One that does can find a header by the key's old name, and keep what is
/// excluded out of its messages.
#[derive(Debug, Clone, Default)]
pub struct Mapping {
    /// Each path under `rename`, with its new name.
    pub(crate) renamed: Vec<(String, String)>,
    pub(crate) excluded: Vec<String>,
    /// The new name for each path in folded form, or `None` if it is excluded.
    fates: HashMap<String, Option<String>>,
    is_snake_case: bool,
    /// Whether a record is more than its row.
    pub(crate) has_envelope: bool,
}

impl Mapping {
    /// The mapping that `spec` asks for.
    pub fn of(spec: &SourceSpec) -> Self {
        let renamed: Vec<_> =
            spec.rename.iter().map(|(old, new)| (old.clone(), new.trim().to_owned())).collect();
        let fates = renamed.iter().map(|(old, new)| (fold_name(old), Some(new.clone())));
        Self {
            fates: fates.chain(spec.exclude.iter().map(|path| (fold_name(path), None))).collect(),
            renamed,
            excluded: spec.exclude.clone(),
            is_snake_case: spec.names == NameStyle::SnakeCase,
            has_envelope: spec.envelope.is_some(),
        }
    }

    /// The table's name for the source's column `name`, unless that is excluded.
    pub fn name_of(&self, name: &str) -> Option<String> {
        let spelled = if self.is_snake_case { snake_case(name) } else { name.trim().to_owned() };
        let fate = self.fates.get(&fold_name(name)).or_else(|| self.fates.get(&fold_name(&spelled)));
        fate.cloned().unwrap_or(Some(spelled))
    }

    /// Whether the source's column `name`, or a field within it, is excluded.
    pub fn hides(&self, name: &str) -> bool {
        self.excluded.iter().any(|path| self.below(path, name).is_some())
    }

    /// Whether anything is excluded, so that no message may quote text whose column is not known.
    pub fn hides_anything(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// Whether a field of the source's column `name` becomes a column, whose type a survey should then find.
    pub fn lifts_from(&self, name: &str) -> bool {
        self.lifts(name).next().is_some()
    }

    /// The paths within the source's column `name` that become columns, each with its new name.
    pub(crate) fn lifts(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let dotted = self.renamed.iter().filter(|(path, _)| path.contains('.'));
        let within = dotted.filter_map(move |(path, new)| Some((self.below(path, name)?, new.as_str())));
        within.filter(|(field, _)| !field.is_empty())
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        self.fates.is_empty() && !self.is_snake_case
    }

    /// The path from which the table's column `name` comes, if any can give it.
    pub(crate) fn path_to<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let renamed = self.renamed.iter().find(|(_, new)| same_name(new, name));
        let path = renamed.map_or(name, |(old, _)| old);
        self.name_of(path).is_some_and(|new| same_name(&new, name)).then_some(path)
    }

    /// What is left of `path` after the column or field `name`, if it starts with that. It is empty if the
    /// path ends there. With `names: snake_case`, a path may spell a name in either way.
    pub(crate) fn below<'p>(&self, path: &'p str, name: &str) -> Option<&'p str> {
        let snake = self.is_snake_case.then(|| snake_case(name));
        let mut splits =
            path.match_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..])).chain([(path, "")]);
        let is_it =
            |start| same_name(start, name) || snake.as_ref().is_some_and(|snake| same_name(start, snake));
        splits.rfind(|(start, _)| is_it(start)).map(|(_, rest)| rest)
    }

    /// What is left of each of `paths` that starts with `name`.
    pub(crate) fn all_below<'p>(&self, paths: &'p [impl AsRef<str>], name: &str) -> Vec<&'p str> {
        paths.iter().filter_map(|path| self.below(path.as_ref(), name)).collect()
    }
}
