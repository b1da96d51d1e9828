//! A source that was emptied before its batch, as by `TRUNCATE`.
//!
//! Each current row whose key the batch lacks joins it as a delete. The strategy needs to know nothing of this,
//! and keeps whatever history it keeps of deletes.

use super::map::own_rows;
use crate::{
    Batch, Result, Target,
    plan::{DELETED, Query, ROW, col, lit},
    spec::Pipeline,
};

/// `batch` with those deletes, or `None` if the strategy cannot delete by key.
pub(super) fn with_deletes(pipeline: &Pipeline, target: &Target, batch: &Batch) -> Result<Option<Batch>> {
    let preview = pipeline.strategy().load(target, batch)?.preview;
    let Some(preview) = preview.filter(|_| pipeline.intake.keyed) else { return Ok(None) };
    // Rows with another constant in their key come from another source.
    let gone =
        own_rows(pipeline, &target.columns_among(&target.key)).into_iter().fold(preview.kept, Query::filter);
    // A delete has its row's own version, and wins the tie because its commit is later.
    let values = batch.rows.columns().iter().map(|column| {
        let value = match column.name.as_str() {
            DELETED => lit(true),
            ROW => lit(0),
            name => col(name),
        };
        (column.clone(), value)
    });
    let rows = batch.rows.clone().union(gone.project(values)).shared();
    Ok(Some(Batch { rows, partitions: None, has_deletes: true, ..batch.clone() }))
}
