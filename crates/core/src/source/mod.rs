//! The contract of a source: where a pipeline's batches come from.
//!
//! A plugin is a [`SourceConfig`]. Given the pipeline's last checkpoint, it answers with an [`Extract`]:
//! the next batch, and the checkpoint that follows it. Rows from outside the sink are then read through a
//! [`Source`], which a plugin with small batches need not write, since [`Extract::of_rows`] has one.

mod config;
mod in_memory;
mod query;
mod reader;

pub(crate) use config::Origin;
pub use config::{Extract, SourceConfig, SourceContext};
pub use reader::{BadRow, Chunk, FileIdentity, FoundColumn, ReadRequest, Record, Source};
