//! The statements by which structs gain fields: first in the table's definition, and then in its rows.

use mergeline_core::{
    data::{Column, same_name},
    plan::Table,
    sink::{Commit, Ddl},
};

use super::TransactionalDialect;
use crate::comma_list;

/// Changes the definition of `table`, whose `columns` have grown.
pub(super) fn redefine(
    dialect: &dyn TransactionalDialect,
    commit: &Commit,
    table: &Table,
    columns: &[Column],
) -> Vec<String> {
    let stored = commit.expected.get(&table.name).map_or(&[][..], |stored| &stored.columns);
    let pairs = columns
        .iter()
        .filter_map(|new| Some((stored.iter().find(|old| same_name(&old.name, &new.name))?, new)));
    pairs.flat_map(|(old, new)| dialect.add_fields(table, old, new)).collect()
}

/// The tables whose structs gain fields in `commit`, each with those columns.
pub(super) fn growing(commit: &Commit) -> impl Iterator<Item = (&Table, &[Column])> {
    commit.ddl.iter().filter_map(|ddl| match ddl {
        Ddl::AddFields(table, columns) => Some((table, &columns[..])),
        _ => None,
    })
}

/// Writes the new fields into the stored rows, if the engine needs that.
pub(super) fn respell(
    dialect: &dyn TransactionalDialect,
    table: &Table,
    columns: &[Column],
) -> Option<String> {
    let assignments = comma_list(columns.iter().filter_map(|column| {
        let name = dialect.identifier(&column.name);
        Some(format!("{name} = {}", dialect.with_new_fields(&format!("t.{name}"), column)?))
    }));
    (!assignments.is_empty()).then(|| format!("UPDATE {} AS t SET {assignments}", dialect.table(&table.name)))
}
