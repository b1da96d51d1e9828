//! The phase *open*: from a source and its checkpoint to a batch whose columns and identity are known, or
//! to the answer that there is nothing to apply.

mod batch_id;
mod extract;
mod file_history;
mod in_sink;
mod landing;
mod opened;
mod outside;
mod typed;

pub(super) use extract::Extracted;
pub(super) use opened::{Opened, Opening, Unstaged};
pub(super) use typed::typed_rows;

use self::{batch_id::BatchId, opened::Request};
use super::{context::Run, ledger::Ownership, request::Load, target::Stored};
use crate::{Result, sink::Sink, source::Origin};

/// `earlier` is what the source gave in an earlier attempt, and is replaced if that no longer holds.
#[tracing::instrument(skip_all)]
pub(super) async fn open(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    load: &Load,
    stored: &Stored,
    ownership: &Ownership,
    earlier: &mut Option<Extracted>,
) -> Result<Opening> {
    let batch_id = BatchId::look_up(sink, &stored.ledger, ownership, load).await?;
    let request = Request { run, load, stored, ownership };
    let Some(extract) = extract::extract(sink, &request, earlier).await? else {
        return Ok(batch_id.applied_at_all(false).unwrap_or(Opening::NothingNew));
    };
    // The checkpoint has moved on since the id was used, so what the source has now is another batch.
    if let Some(applied) = batch_id.applied_at_all(true).filter(|_| extract.checkpoint.is_some()) {
        return Ok(applied);
    }
    let opening = match extract.origin {
        Origin::Outside(source) => outside::open(sink, &request, &batch_id, source).await?,
        Origin::InSink(select) => in_sink::open(sink, &request, &batch_id, &select).await?,
    };
    Ok(match opening {
        Opening::Batch(opened) => {
            Opening::Batch(Box::new(Opened { checkpoint: extract.checkpoint, ..*opened }))
        }
        other => other,
    })
}
