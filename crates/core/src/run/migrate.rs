//! From the tables that exist to the layout that a strategy wants, without dropping or retyping any.

use xxhash_rust::xxh3::xxh3_64;

use super::{checks::duplicates, stored::Stored};
use crate::{
    Error, Result, Target,
    data::{Column, find_column, same_name},
    error::{listed, quoted},
    helper_name,
    plan::{Check, Expr, Index, Layout, Query, RESERVED_PREFIX, Table, View, col},
    sink::{Catalog, Ddl, RelationKind},
};

/// Refuses a layout whose names are taken by something else.
pub(super) fn check_kinds(stored: &Stored, layout: &Layout, target: &Target) -> Result<()> {
    let is_ours = stored.catalog.contains_key(&stored.ledger.state.name);
    let kind_of = |name: &String| stored.catalog.get(name).map(|relation| relation.kind);
    for name in layout.views.iter().map(|view| &view.name) {
        let (found, hint) = match kind_of(name) {
            Some(RelationKind::Table) => (
                "a plain table",
                "use upsert to keep it a table, or choose a new target name; side-table-join can read it as `base_table`",
            ),
            Some(_) if !is_ours => {
                ("someone else's view", "drop or rename it, or choose another target name")
            }
            _ => continue,
        };
        let message = format!("{} is {found}, but this strategy keeps a view of its own there", quoted(name));
        return Err(Error::refused(message).with_hint(hint));
    }
    if let Some(table) = layout.tables.iter().find(|table| kind_of(&table.name) == Some(RelationKind::View)) {
        return Err(Error::refused(format!(
            "{} is a view, but this strategy needs a table there",
            quoted(&table.name)
        ))
        .with_hint("choose another target name"));
    }
    // Without the state table, a helper is either someone else's, or its commits would be numbered again.
    let prefix = helper_name(&target.name, "");
    let is_borrowed = |name: &String| layout.tables.iter().any(|table| table.borrowed && table.name == *name);
    match stored.catalog.keys().find(|name| !is_ours && name.starts_with(&prefix) && !is_borrowed(name)) {
        Some(name) => {
            let (name, state) = (quoted(name), quoted(&stored.ledger.state.name));
            Err(Error::refused(format!("{name} exists, but {state} does not"))
                .with_hint(format!("restore {state}, drop or rename {name}, or choose another target name")))
        }
        None => Ok(()),
    }
}

/// What must hold of tables that the last run did not leave as they are: those that are adopted, and
/// those that remain after another was dropped.
pub(super) fn adoption_checks(stored: &Stored, layout: &Layout, target: &Target) -> Vec<Check> {
    let (present, missing): (Vec<&Table>, Vec<&Table>) =
        layout.tables.iter().partition(|table| stored.catalog.contains_key(&table.name));
    if stored.layout_digest().is_none() {
        return present.into_iter().flat_map(|table| fitness_checks(table, target)).collect();
    }
    let Some(gone) = missing.first() else { return Vec::new() };
    let is_borrowed = |name: &String| present.iter().any(|table| table.borrowed && table.name == *name);
    let ours = listed(stored.catalog.keys().filter(|name| !is_borrowed(name)));
    let leftover = |table: &&Table| {
        let problem = format!("{} is gone, but {} still has rows", quoted(&gone.name), quoted(&table.name));
        Check::new(problem, format!("restore it or, to start over, drop {ours}"), Query::scan(table))
    };
    // A missing log is made again, with a warning, since what remains is still true.
    let held_rows = gone.columns.iter().all(|column| !column.name.starts_with(RESERVED_PREFIX));
    present.iter().filter(|_| held_rows).map(leftover).collect()
}

/// A hash of the views. If a release changes how they print, they are replaced once, which does no harm.
pub(super) fn digest(layout: &Layout) -> String {
    format!("{:016x}", xxh3_64(format!("{:?}", layout.views).as_bytes()))
}

fn fitness_checks(table: &Table, target: &Target) -> Vec<Check> {
    let name = quoted(&table.name);
    let columns_in = |names: &[String]| -> Vec<Column> {
        table.columns.iter().filter(|column| names.contains(&column.name)).cloned().collect()
    };
    let mut checks = Vec::new();
    if table.unique {
        let (key, hint) = (columns_in(&table.key), "clean the table first, or correct `primary_key`");
        let has_null = Expr::Any(table.key.iter().map(|name| col(name).is_null()).collect());
        checks.push(Check::new(
            format!("{name} has NULL keys"),
            hint,
            Query::scan(table).filter(has_null).select(&key),
        ));
        checks.push(Check::new(
            format!("{name} has duplicate keys"),
            hint,
            duplicates(Query::scan(table), &key),
        ));
    }
    // An engine without strict types may hold a key or a time in a spelling that compares wrongly with ours.
    let mut compared = table.key.clone();
    compared.extend(target.order_by.clone());
    compared.extend(table.partitioning.as_ref().map(|by| by.column.name.clone()));
    let compared = columns_in(&compared);
    let is_odd =
        |column: &Column| Expr::Cast(column.name.clone(), column.clone()).differs_from(col(&column.name));
    checks.extend((!compared.is_empty()).then(|| {
        Check::new(
            format!("{name} has values that are not in the usual form of their column's type"),
            "rewrite them first; a time looks like 2025-03-01 12:00:00, as SQLite's datetime() gives it",
            Query::scan(table).filter(Expr::Any(compared.iter().map(is_odd).collect())).select(&compared),
        )
    }));
    checks
}

/// The statements that make the catalog hold the layout.
pub(super) fn ddl(catalog: &Catalog, layout: &Layout, views_changed: bool) -> Result<Vec<Ddl>> {
    let mut ddl = Vec::new();
    for table in &layout.tables {
        let found = catalog.get(&table.name);
        let lacking =
            |column: &&Column| found.is_some_and(|found| find_column(&found.columns, &column.name).is_none());
        let new: Vec<Column> = table.columns.iter().filter(lacking).cloned().collect();
        match (found, new.iter().find(|column| table.borrowed || column.name.starts_with(RESERVED_PREFIX))) {
            (_, Some(column)) => {
                let message = format!("{} lacks the column {}", quoted(&table.name), quoted(&column.name));
                return Err(
                    Error::refused(message).with_hint("restore the column, or choose another target name")
                );
            }
            (None, _) => ddl.push(Ddl::CreateTable(table.clone())),
            (Some(_), _) if new.is_empty() => {}
            (Some(_), _) => ddl.push(Ddl::AddColumns(table.clone(), new)),
        }
        let is_missing = |wanted: &Index| {
            !found.is_some_and(|found| found.indexes.iter().any(|index| serves(index, wanted)))
        };
        let unique = table.unique && !found.is_some_and(|found| found.is_split);
        let wanted = table.index().map(|index| Index { unique, ..index });
        ddl.extend(wanted.filter(is_missing).map(|index| Ddl::CreateIndex(table.clone(), index)));
    }
    // Where DDL is not atomic, a run may have died between adding a column and replacing the view.
    let is_current = |view: &View| {
        let wanted = view.query.columns().iter().map(|column| &column.name);
        catalog
            .get(&view.name)
            .is_some_and(|found| found.columns.is_empty() || found.columns.iter().map(|c| &c.name).eq(wanted))
    };
    let views = layout.views.iter().filter(|view| views_changed || !is_current(view));
    ddl.extend(views.cloned().map(Ddl::CreateView));
    Ok(ddl)
}

fn serves(index: &Index, wanted: &Index) -> bool {
    let leading = index.columns.get(..wanted.columns.len()).unwrap_or_default();
    let leads = wanted.columns.iter().all(|name| leading.iter().any(|column| same_name(column, name)));
    leads && (!wanted.unique || (index.unique && index.columns.len() == wanted.columns.len()))
}
