//! Columns that a table fills by itself: by a default, a sequence or an identity.
//!
//! If a batch lacks one, it is left out of the target, so that no write names it. A new row then gets the
//! table's value, and a stored row keeps its own.

use super::{destination::Destination, inspect::Stored};
use crate::{
    data::{find_column, same_name},
    source::FoundColumn,
    spec::{OnMissingColumn, Pipeline},
};

/// The columns of the home table to leave out for a batch that has the columns `found`.
pub(super) fn self_filled(
    pipeline: &Pipeline,
    stored: &Stored,
    destination: &Destination,
    found: &[FoundColumn],
) -> Vec<String> {
    let Some(home) = stored.relations.home(pipeline) else { return Vec::new() };
    let wants_null = pipeline.target.on_missing_column == OnMissingColumn::FillNull;
    (home.defaults.iter())
        .filter(|name| !found.iter().any(|column| same_name(&column.name, name)))
        .filter(|name| !wants_null || home.not_null.contains(name) || home.row_id.as_ref() == Some(name))
        .filter(|name| !is_named_by_option(pipeline, name) && is_only_at_home(pipeline, destination, name))
        .cloned()
        .collect()
}

/// Whether the pipeline needs the column's values.
fn is_named_by_option(pipeline: &Pipeline, name: &str) -> bool {
    pipeline.columns_in_options().chain(pipeline.checks.columns()).any(|option| same_name(option, name))
}

/// A helper table would get NULL in the column, and a view would lose it.
fn is_only_at_home(pipeline: &Pipeline, Destination { layout, .. }: &Destination, name: &str) -> bool {
    let mut helpers = layout.tables.iter().filter(|table| table.name != pipeline.intake.home);
    layout.views.is_empty() && helpers.all(|table| find_column(&table.columns, name).is_none())
}
