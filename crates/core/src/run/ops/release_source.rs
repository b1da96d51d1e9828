//! Has a source remove what it keeps for a pipeline. The target stays as it is.

use std::collections::BTreeSet;

use crate::{
    CancellationToken, Error, Result,
    run::{
        ledger::{last_checkpoint, ownership},
        target::{find_relations, inspect},
    },
    sink::Sink,
    source::SourceContext,
    spec::Pipeline,
};

pub(in crate::run) async fn release_source(
    sink: &mut dyn Sink,
    pipeline: &Pipeline,
    cancel: &CancellationToken,
) -> Result<Vec<String>> {
    let Some(source) = pipeline.source_config() else { return Ok(Vec::new()) };
    let relations = find_relations(sink, pipeline).await?;
    let ledger = inspect(sink, pipeline, relations).await?.ledger;
    let ownership = ownership(sink, &ledger, pipeline, &BTreeSet::new()).await?;
    let checkpoint = last_checkpoint(sink, &ledger, pipeline, &ownership).await?.and_then(|last| last.value);
    let context = SourceContext { checkpoint, ..pipeline.source_context_for(&sink.label(), cancel) };
    cancel.run_until_cancelled(source.release(&context)).await.ok_or_else(Error::interrupted)?
}
