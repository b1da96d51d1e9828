//! Asks a source plugin for the batch that follows its checkpoint.

use super::opened::Request;
use crate::{
    Error, Result,
    run::ledger::last_checkpoint,
    sink::Sink,
    source::{Extract, SourceContext},
};

/// A source's answer, with the checkpoint that it was given.
pub(in crate::run) struct Extracted {
    after: Option<String>,
    extract: Option<Extract>,
}

/// The source's next batch. It is asked only once for a checkpoint, since a pipe cannot be read twice.
pub(super) async fn extract(
    sink: &mut dyn Sink,
    &Request { run, load, stored, ownership }: &Request<'_>,
    earlier: &mut Option<Extracted>,
) -> Result<Option<Extract>> {
    if let Some(files) = &load.files {
        return Ok(Some(Extract::new(files.clone())));
    }
    let source = run.pipeline.source_config().ok_or_else(|| {
        Error::usage("the pipeline reads files, but the load was given none")
            .with_hint("set `Load::files`, or link the crate mergeline-sources")
    })?;
    let checkpoint = match source.keeps_checkpoint() {
        true => last_checkpoint(sink, &stored.ledger, run.pipeline, ownership).await?,
        false => None,
    };
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.after == checkpoint) {
        return Ok(earlier.extract.clone());
    }
    let context =
        SourceContext { checkpoint, only_looks: run.only_plans, ..run.pipeline.source_context(&run.cancel) };
    let extract =
        run.cancel.run_until_cancelled(source.open(&context)).await.ok_or_else(Error::interrupted)??;
    if !source.keeps_checkpoint() && extract.as_ref().is_some_and(|extract| extract.checkpoint.is_some()) {
        return Err(Error::fatal("the source gave a checkpoint, although it says that it keeps none"));
    }
    *earlier = Some(Extracted { after: context.checkpoint, extract: extract.clone() });
    Ok(extract)
}
