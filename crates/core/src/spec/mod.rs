//! Pipelines and project files, as users write them.

mod forms;
mod source;
mod suggest;
mod target;

pub use source::{Format, OnBadRow, SourceSpec};
pub use suggest::suggest;
pub use target::{Granularity, IntegerRange, OnMissingColumn, OnSchemaChange, PartitionSpec, TargetSpec};

pub(crate) fn schema_generator() -> schemars::SchemaGenerator {
    schemars::generate::SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
}
