//! Opens a batch that a [`Source`] streams: which of its files are to be read, and which columns they have.

use std::sync::Arc;

use super::{
    batch_id::BatchId,
    landing::{self, NewFiles},
    opened::{Opened, Opening, Request, Unstaged},
};
use crate::{
    CancellationToken, Error, Result,
    run::{
        context::blocking,
        map::{Additions, Surveyed, survey_mapped},
        target::{known_columns, required_columns},
    },
    sink::Sink,
    source::{FileIdentity, Mapping, ReadRequest, Source},
    spec::{OnSchemaChange, Pipeline},
};

pub(super) async fn open(
    sink: &mut dyn Sink,
    request: &Request<'_>,
    batch_id: &BatchId<'_>,
    source: Arc<dyn Source>,
) -> Result<Opening> {
    let (names, is_landing) = (source.names(), request.run.pipeline.source.only_new_files);
    let identities = match is_landing || batch_id.is_given() {
        true => identify(source.clone(), request.run.cancel.clone()).await?,
        false => Vec::new(),
    };
    let digest = batch_id.digest(identities.iter().map(|file| &file.digest));
    if let Some(applied) = batch_id.applied_with(&digest) {
        return Ok(applied);
    }
    // A retry finds a landing folder as it is by then, so only files that the user names must be the same.
    if !is_landing || request.load.reload_changed {
        batch_id.check_unused()?;
    }
    let NewFiles { places: files, identities: new_files, warnings } = match is_landing {
        true => landing::new_files(sink, request, &*source, identities).await?,
        false => NewFiles { places: (0..names.len()).collect(), ..NewFiles::default() },
    };
    if let Some(applied) = batch_id.applied_at_all(!files.is_empty()) {
        return Ok(applied);
    }
    let description = match files[..] {
        [] => return Ok(Opening::NothingNew),
        [only] => names[only].clone(),
        [first, ..] => format!("{} and {} more", names[first], files.len() - 1),
    };
    let (rows, surveyed) = survey(request, source, read_request(request, files)).await?;
    Ok(Opening::Batch(Box::new(Opened {
        digest,
        new_files,
        warnings,
        ..Opened::new(rows, surveyed, description)
    })))
}

/// Finds the columns that `source` has after the mapping.
async fn survey(
    Request { run, stored, .. }: &Request<'_>,
    source: Arc<dyn Source>,
    request: ReadRequest,
) -> Result<(Unstaged, Surveyed)> {
    let (mapping, additions) = (Mapping::of(&run.pipeline.source), Additions::new(run, &stored.ledger));
    let ignores_new_fields = run.pipeline.target.on_schema_change == OnSchemaChange::Ignore;
    blocking(move || {
        let (source, surveyed) = survey_mapped(source, &request, mapping, additions, ignores_new_fields)?;
        Ok((Unstaged::Outside(source, Box::new(request)), surveyed))
    })
    .await
}

/// Hashes every file.
async fn identify(source: Arc<dyn Source>, cancel: CancellationToken) -> Result<Vec<FileIdentity>> {
    blocking(move || {
        (0..source.names().len())
            .map(|file| if cancel.is_cancelled() { Err(Error::interrupted()) } else { source.identify(file) })
            .collect()
    })
    .await
}

fn read_request(Request { run, stored, .. }: &Request<'_>, files: Vec<usize>) -> ReadRequest {
    let pipeline = run.pipeline;
    let required =
        required_columns(pipeline).map(|(name, _)| name).chain(stored.relations.not_null(pipeline));
    let required = required.cloned().collect();
    let stored = stored.relations.columns(pipeline).unwrap_or_default();
    ReadRequest {
        files,
        required,
        key: pipeline.target.primary_key.clone(),
        partition_column: pipeline.target.partition_by.as_ref().map(|by| by.field.clone()),
        columns: known_columns(pipeline, &stored),
        stored: stored.into_iter().map(|column| column.name).collect(),
        header_names: header_names(pipeline),
        mapping: Mapping::default(),
        cancel: run.cancel.clone(),
    }
}

/// The key or, for a strategy that has no use for one, the columns that say where a row goes.
fn header_names(pipeline: &Pipeline) -> Vec<String> {
    let partition = pipeline.target.partition_by.iter().map(|by| &by.field);
    let places: Vec<String> = partition.chain(&pipeline.intake.replace_by).cloned().collect();
    if pipeline.intake.keyed || places.is_empty() { pipeline.target.primary_key.clone() } else { places }
}
