//! Stages the hashes of a batch's overlap, so that no statement grows with them.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};

use crate::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema},
    plan::Query,
    run::{
        context::{Run, one_batch, staging_name},
        ledger::column::HASH,
    },
    sink::Sink,
};

/// The staged `hashes`, if there are any. A plan only names their table.
#[tracing::instrument(name = "stage", skip_all)]
pub(in crate::run) async fn stage_overlap(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    hashes: &[u64],
) -> Result<Option<Query>> {
    if hashes.is_empty() {
        return Ok(None);
    }
    let (name, columns) = (staging_name("overlap"), [Column::new(HASH, ColumnType::Int64)]);
    if !run.only_plans {
        let values = Int64Array::from_iter_values(hashes.iter().map(|hash| hash.cast_signed()));
        let batch = RecordBatch::try_new(arrow_schema(&columns), vec![Arc::new(values)]);
        sink.stage(&name, &columns, one_batch(batch.map_err(Error::from_cause))).await?;
    }
    Ok(Some(Query::staged(name, &columns)))
}
