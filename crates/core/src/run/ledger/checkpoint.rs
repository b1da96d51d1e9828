//! A source's checkpoint, which is a column of the run record and so commits with the rows.

use serde::{Deserialize, Serialize};

use super::{ownership::Ownership, runs::RunRecord, snapshot::Ledger, tables::column::CHECKPOINT};
use crate::{
    Error, Result,
    error::quoted,
    plan::{Query, col},
    sink::Sink,
    spec::Pipeline,
};

/// A checkpoint as it is stored. Only a source of the type that wrote it can read it.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    #[serde(rename = "type")]
    source_type: String,
    value: String,
}

fn source_type(pipeline: &Pipeline) -> &'static str {
    pipeline.chosen_source.as_ref().map_or("", |source| source.type_name)
}

/// The checkpoint `value` of `pipeline`, for its run record.
pub(in crate::run) fn stored_checkpoint(pipeline: &Pipeline, value: &str) -> String {
    serde_json::json!(Checkpoint { source_type: source_type(pipeline).into(), value: value.into() })
        .to_string()
}

/// The pipeline's newest checkpoint, unless a source of another type wrote it.
pub(in crate::run) async fn last_checkpoint(
    sink: &mut dyn Sink,
    ledger: &Ledger,
    pipeline: &Pipeline,
    ownership: &Ownership,
) -> Result<Option<String>> {
    let Some(record) = newest_record(sink, ledger, ownership).await? else { return Ok(None) };
    let stored: Checkpoint =
        serde_json::from_str(record.checkpoint.as_deref().unwrap_or_default()).map_err(|cause| {
            Error::refused(format!("the checkpoint in the run record {} is damaged: {cause}", record.number))
                .with_hint("restore it, or set it to NULL to read again from the one before")
                .caused_by(cause)
        })?;
    if stored.source_type != source_type(pipeline) {
        return Ok(None);
    }
    // Going on from another source's checkpoint would skip rows, and starting afresh might repeat them.
    let author = &ownership.author;
    let reads_alike = record.author(author).is_some_and(|writer| writer.reads_like(author));
    if ownership.assumed.is_empty() || (ownership.assumed.len() == 1 && reads_alike) {
        return Ok(Some(stored.value));
    }
    let (new, old) = (quoted(&author.name), quoted(record.pipeline()));
    Err(Error::refused(format!(
        "{new} has a new name, and another source or folder, so it cannot tell whether the checkpoint of {old} is its own"
    ))
    .with_hint("give it `renamed_from` with its earlier name or, if it has none, `renamed_from: []`"))
}

async fn newest_record(
    sink: &mut dyn Sink,
    ledger: &Ledger,
    ownership: &Ownership,
) -> Result<Option<RunRecord>> {
    match &ledger.last_run {
        Some(last) if last.checkpoint.is_some() && last.pipeline() == ownership.author.name => {
            Ok(Some(last.clone()))
        }
        _ => {
            let has_checkpoint = ownership.covers().and(!col(CHECKPOINT).is_null());
            Ok(ledger.runs_where(sink, has_checkpoint, Some(1)).await?.pop())
        }
    }
}

/// For a guard: the runs that have moved the pipeline's checkpoint since the ledger was read.
pub(in crate::run) fn checkpoint_moved(ledger: &Ledger, ownership: &Ownership) -> Query {
    ledger.added_since(&ledger.tables.runs).filter(ownership.covers_new().and(!col(CHECKPOINT).is_null()))
}
