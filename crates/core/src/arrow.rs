//! The Arrow crates in the version that Mergeline uses, so that a plugin need not match it by itself.
//!
//! Sources deliver rows, and sinks receive them, as a [`RecordBatch`] in the schema that
//! [`arrow_schema`](crate::data::arrow_schema) gives.

pub use arrow_array::{self as array, Array, ArrayRef, RecordBatch};
pub use arrow_schema::{self as schema, DataType, SchemaRef};
