//! Pipelines whose every key is sound, but whose parts or targets get in each other's way.

use std::collections::{BTreeMap, BTreeSet};

use mergeline_core::{
    Error, helper_name, quoted,
    spec::{Pipeline, PipelineFile},
};

use super::Repo;

impl<'a> Repo<'a> {
    fn with_files<'b>(
        &'b self,
        pipelines: &'b [Option<Pipeline>],
    ) -> impl Iterator<Item = (&'b PipelineFile<'a>, &'b Pipeline)> {
        self.files.iter().zip(pipelines).filter_map(|(file, pipeline)| Some((file, pipeline.as_ref()?)))
    }

    /// Finds pipelines that lay out one table differently.
    pub(crate) fn layout_conflicts(&self, pipelines: &[Option<Pipeline>]) -> Vec<Error> {
        let mut first_of = BTreeMap::new();
        let conflicts = self.with_files(pipelines).filter_map(|(file, pipeline)| {
            let table = &pipeline.target().table;
            let (first_file, first) = *first_of.entry(table.to_lowercase()).or_insert((file, pipeline));
            let (difference, there) = (pipeline.layout_difference(first)?, first_file.place("target"));
            let message = format!("{} is laid out with another {difference} at {there}", quoted(table));
            Some(
                Error::usage(message)
                    .at(file.place("target"))
                    .with_hint("make them agree, or use two tables"),
            )
        });
        conflicts.collect()
    }

    /// Finds checks that a pipeline's strategy gives no way to run.
    pub(crate) fn unsupported_checks(&self, pipelines: &[Option<Pipeline>]) -> Vec<Error> {
        (self.with_files(pipelines))
            .filter_map(|(file, pipeline)| Some(pipeline.verify_checks().err()?.at(file.place("checks"))))
            .collect()
    }

    /// Finds targets that are named as another's helper tables are. Which helpers a strategy needs
    /// depends on the columns, so offline this is only worth a warning.
    pub(crate) fn helper_lookalikes(&self, pipelines: &[Option<Pipeline>]) -> Vec<Error> {
        let prefixes: BTreeSet<String> =
            pipelines.iter().flatten().map(|pipeline| helper_name(&table_of(pipeline), "")).collect();
        let lookalikes = self.with_files(pipelines).filter_map(|(file, pipeline)| {
            let table = table_of(pipeline);
            let prefix = table.char_indices().find_map(|(end, _)| prefixes.get(&table[..end]))?;
            let message =
                format!("names that start with {} are for another target's helpers", quoted(prefix));
            Some(Error::usage(message).at(file.place("target.table")).with_hint("choose another name"))
        });
        lookalikes.collect()
    }
}

fn table_of(pipeline: &Pipeline) -> String {
    pipeline.target().table.to_lowercase()
}
