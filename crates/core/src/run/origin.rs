//! Opening a batch: where its rows are, and which columns they have.

use std::sync::Arc;

use super::{Load, Run, columns, stored::Stored};
use crate::{
    Error, Result,
    data::Column,
    plan::Query,
    sink::Select,
    source::{FileIdentity, FoundColumn, ReadRequest, Source},
};

/// Where the rows are before they are staged as a batch.
pub(super) enum Origin {
    Files(Arc<dyn Source>, ReadRequest),
    Snapshot(Query),
}

/// A batch whose columns are known, but whose rows have not been looked at.
pub(super) struct Opened {
    pub origin: Origin,
    pub found: Vec<FoundColumn>,
    /// For the run record.
    pub description: String,
    pub digest: Option<String>,
    /// The files to remember as loaded.
    pub new_files: Vec<FileIdentity>,
}

impl Run<'_> {
    /// Finds the batch's columns. `None` if there is no new file.
    pub(super) async fn open(
        &mut self,
        stored: &Stored,
        load: &Load,
        old_columns: Option<&[Column]>,
        identities: Vec<FileIdentity>,
        digest: Option<String>,
    ) -> Result<Option<Opened>> {
        let pipeline = self.pipeline;
        let source = match (&load.files, &pipeline.select) {
            (Some(source), _) => source.clone(),
            (None, None) => {
                return Err(Error::usage("the pipeline reads files, but the load was given none"));
            }
            (None, Some(select)) => {
                let (rows, found) = self.snapshot(select).await?;
                let description =
                    if let Select::Table(name) = select { name.clone() } else { "source.sql".into() };
                return Ok(Some(Opened {
                    origin: Origin::Snapshot(rows),
                    found,
                    description,
                    digest,
                    new_files: vec![],
                }));
            }
        };
        let names = source.names();
        let (files, new_files): (Vec<usize>, _) = match pipeline.source.only_new_files {
            true => self.new_files(stored, load, &names, identities).await?.into_iter().unzip(),
            false => ((0..names.len()).collect(), Vec::new()),
        };
        let description = match files[..] {
            [] => return Ok(None),
            [only] => names[only].clone(),
            [first, ..] => format!("{} and {} more", names[first], files.len() - 1),
        };
        let header_names = match &pipeline.target.partition_by {
            Some(by) if !pipeline.intake.keyed => vec![by.field.clone()],
            _ => pipeline.target.primary_key.clone(),
        };
        let columns = columns::known(pipeline, old_columns);
        let stored = old_columns.unwrap_or_default().iter().map(|column| column.name.clone()).collect();
        let request = ReadRequest { files, columns, stored, header_names, cancel: self.cancel.clone() };
        let origin = Origin::Files(source.clone(), request.clone());
        let found = blocking(move || source.survey(&request)).await?;
        Ok(Some(Opened { origin, found, description, digest, new_files }))
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::fatal)?
}
