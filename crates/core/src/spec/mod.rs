//! Pipelines and project files, as users write them.

mod checks;
mod decode;
mod delete_when;
mod file;
mod forms;
mod generator;
mod mapping;
mod pipeline;
mod plugins;
mod project;
mod rules;
mod schema;
mod signature;
mod source;
mod suggest;
mod target;
mod value_format;
mod variables;
mod yaml;

pub use checks::ChecksSpec;
pub use decode::read_yaml;
pub use delete_when::DeleteWhen;
pub use file::PipelineFile;
pub use forms::NameList;
pub(crate) use generator::schema_generator;
pub use mapping::NameStyle;
pub(crate) use mapping::{Added, Meta};
pub use pipeline::Pipeline;
pub use project::{ChosenSink, Project};
pub use schema::{pipeline_schema, project_schema, schema_of};
pub(crate) use signature::Signature;
pub(crate) use source::QUERY;
pub use source::{Envelope, Escape, Format, OnBadRow, SourceSpec};
pub use suggest::suggest;
pub use target::{Granularity, IntegerRange, OnMissingColumn, OnSchemaChange, PartitionSpec, TargetSpec};
pub use value_format::ValueFormat;
