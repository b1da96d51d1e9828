//! The phase *stage*: a batch's rows reach a staging table in the target's types. On the way, bad rows are
//! sorted out, and what a strategy is told of the others is learned: partitions, deletes and unique keys.

mod assumed;
mod collector;
mod overlap;
mod query;
mod query_rules;
mod refused_row;
mod rejects;
mod rules;
mod staged;
mod stream;
mod unique_keys;

pub(super) use overlap::stage_overlap;
pub(super) use refused_row::locate_refused_row;
pub(super) use rules::unchanged_flag;
pub(super) use staged::{Facts, Staged};
pub(super) use stream::stage_files;

use super::{
    context::Run,
    open::{Opened, Unstaged},
    target::Resolved,
};
use crate::{Result, sink::Sink};

#[tracing::instrument(skip_all)]
pub(super) async fn stage(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    opened: &Opened,
    resolved: &Resolved,
) -> Result<Staged> {
    match &opened.rows {
        Unstaged::InSink(rows) => query::stage(sink, run.pipeline, rows, resolved).await,
        // Only a keyed strategy has a use for the order of the rows.
        Unstaged::Outside(source, request) => {
            stream::stage(run, sink, source, request, resolved, run.pipeline.intake.keyed).await
        }
    }
}
