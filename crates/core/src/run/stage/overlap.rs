//! Stages the hashes of a batch's overlap, so that no statement grows with them.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};

use super::stream::store;
use crate::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema},
    plan::Query,
    run::{
        context::{Run, one_batch},
        ledger::column::HASH,
    },
    sink::Sink,
};

/// The staged `hashes`, if there are any.
#[tracing::instrument(name = "stage", skip_all)]
pub(in crate::run) async fn stage_overlap(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    hashes: &[u64],
) -> Result<Option<Query>> {
    if hashes.is_empty() {
        return Ok(None);
    }
    let columns = [Column::new(HASH, ColumnType::Int64)];
    let values = Int64Array::from_iter_values(hashes.iter().map(|hash| hash.cast_signed()));
    let batch =
        RecordBatch::try_new(arrow_schema(&columns), vec![Arc::new(values)]).map_err(Error::from_cause);
    store(run, sink, "overlap", &columns, one_batch(batch)).await.map(Some)
}
