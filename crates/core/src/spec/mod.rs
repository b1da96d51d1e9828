//! Pipelines and project files, as users write them.

mod checks;
mod decode;
mod file;
mod forms;
mod pipeline;
mod project;
mod rules;
mod schema;
mod source;
mod suggest;
mod target;
mod variables;
mod yaml;

pub use checks::ChecksSpec;
pub use decode::read_yaml;
pub use file::PipelineFile;
pub use pipeline::Pipeline;
pub use project::{ChosenSink, Project};
pub(crate) use schema::schema_generator;
pub use schema::{pipeline_schema, project_schema, schema_of};
pub use source::{Format, OnBadRow, SourceSpec};
pub use suggest::suggest;
pub use target::{Granularity, IntegerRange, OnMissingColumn, OnSchemaChange, PartitionSpec, TargetSpec};
