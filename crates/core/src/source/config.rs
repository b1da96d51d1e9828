//! A source as a plugin: its options, and how it goes from one checkpoint to the next.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;

use super::{in_memory::InMemory, reader::Source};
use crate::{
    CancellationToken, Result,
    data::{Column, Row},
    sink::Select,
    spec::SourceSpec,
};

/// A source's options, which are the keys beside `type` under `source:`, and the way to its next batch.
/// Register it with a [`SourcePlugin`](crate::SourcePlugin).
///
/// A *checkpoint* is text in which a source notes how far it has read, such as the greatest id. The runner
/// stores it in the same commit as the rows, and only if no rival run has moved it since. So a source
/// keeps no state of its own, and a crash or a race at any moment neither skips a row nor repeats one.
///
/// ```
/// use mergeline_core::{
///     Error, Result, SourcePlugin, async_trait,
///     data::{Column, ColumnType, Value},
///     inventory,
///     source::{Extract, SourceConfig, SourceContext},
/// };
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Counter {
///     /// The last number.
///     up_to: i64,
/// }
///
/// #[async_trait]
/// impl SourceConfig for Counter {
///     async fn open(&self, context: &SourceContext) -> Result<Option<Extract>> {
///         let last: i64 = context.checkpoint.as_deref().unwrap_or("0").parse().map_err(Error::from_cause)?;
///         if last >= self.up_to {
///             return Ok(None);
///         }
///         let rows = (last + 1..=self.up_to).map(|n| vec![Value::Int64(n)]).collect();
///         let extract = Extract::of_rows("counter", vec![Column::new("n", ColumnType::Int64)], rows);
///         Ok(Some(extract.with_checkpoint(self.up_to.to_string())))
///     }
/// }
///
/// inventory::submit! {
///     SourcePlugin::new::<Counter>("counter", "Counts up from 1", "{type: counter, up_to: 10}")
/// }
/// ```
#[async_trait]
pub trait SourceConfig: Send + Sync + 'static {
    /// The batch that follows the context's checkpoint, or `None` if there is nothing new.
    ///
    /// It must consume nothing, since the batch may only be planned, or may fail to commit. If the runner
    /// has to start again, it keeps the batch, unless the checkpoint has moved.
    async fn open(&self, context: &SourceContext) -> Result<Option<Extract>>;

    /// Says that the context's checkpoint is committed, so that what lies before it may be let go.
    ///
    /// A crash can come first. The next call of [`open`](Self::open) then brings the same news.
    /// An error here is only a warning, since the rows are in.
    async fn committed(&self, _context: &SourceContext) -> Result<()> {
        Ok(())
    }

    /// Whether its batches have checkpoints. Saying no saves each run a query.
    fn keeps_checkpoint(&self) -> bool {
        true
    }

    /// Whether each batch has all of the source's rows, as `replace` and `delete_missing` need. By default,
    /// that is so of a source with no checkpoint.
    fn gives_all_rows(&self) -> bool {
        !self.keeps_checkpoint()
    }
}

/// The circumstances in which a source is opened.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SourceContext {
    /// The pipeline's last committed checkpoint, if it has one from a source of this type.
    pub checkpoint: Option<String>,
    /// The folder from which relative paths start.
    pub folder: PathBuf,
    /// The keys under `source:` that Mergeline itself knows.
    pub spec: SourceSpec,
    /// Whether the batch is only planned. The source should then create nothing.
    pub only_looks: bool,
    /// Cancelled when the user interrupts.
    pub cancel: CancellationToken,
    /// `table` or `sql`, with the values of variables kept apart from the code.
    pub(crate) select: Option<Select>,
}

/// A batch that a source has found, and the checkpoint that holds once it is committed.
#[derive(Clone)]
pub struct Extract {
    pub(crate) origin: Origin,
    pub(crate) checkpoint: Option<String>,
}

/// Where a batch's rows are before they are staged.
#[derive(Clone)]
pub(crate) enum Origin {
    Outside(Arc<dyn Source>),
    InSink(Select),
}

impl Extract {
    /// The rows that `source` streams.
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { origin: Origin::Outside(source), checkpoint: None }
    }

    /// A batch that fits in memory, with one value for each of `columns` in every row. Messages and
    /// `history` call it `name`. A value is converted to the table's type as its text in a file would be.
    pub fn of_rows(name: impl Into<String>, columns: Vec<Column>, rows: Vec<Row>) -> Self {
        Self::new(Arc::new(InMemory::new(name.into(), columns, rows)))
    }

    /// Rows that are inside the sink, and never leave it.
    pub fn in_sink(select: Select) -> Self {
        Self { origin: Origin::InSink(select), checkpoint: None }
    }

    /// Has `checkpoint` committed with the rows, even if there are none. Without it, the last one stays.
    /// It is stored as it is, so it must hold no secret.
    #[must_use]
    pub fn with_checkpoint(self, checkpoint: impl Into<String>) -> Self {
        Self { checkpoint: Some(checkpoint.into()), ..self }
    }

    /// What streams the rows, unless they are inside the sink.
    pub fn source(&self) -> Option<&Arc<dyn Source>> {
        match &self.origin {
            Origin::Outside(source) => Some(source),
            Origin::InSink(_) => None,
        }
    }

    /// The checkpoint that is to be committed with the rows.
    pub fn checkpoint(&self) -> Option<&str> {
        self.checkpoint.as_deref()
    }
}
