//! Advice that holds on every engine with transactions.

/// For a column that the table turns out to have when it is added. Inspection leaves generated ones out.
pub(crate) const GENERATED_COLUMN: &str = "if that column is generated, it cannot be loaded: leave it out of \
    the batch and of `target.columns`, or set `on_schema_change: ignore`";
