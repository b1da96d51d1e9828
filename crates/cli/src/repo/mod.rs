//! A repository of pipelines: finding them, choosing among them, and the order in which they run.

mod conflicts;
mod discover;
mod graph;
mod schedule;

use std::{collections::BTreeSet, path::PathBuf};

use glob::Pattern;
pub(crate) use graph::Graph;
use mergeline_core::{
    Error, Result, quoted,
    spec::{Pipeline, PipelineFile, Project, suggest},
};
use mergeline_sources::Files;
pub(crate) use schedule::Schedule;

use crate::args::{Global, Selection};

/// The project that the selected paths belong to.
pub(crate) fn project_of(paths: &[PathBuf], global: &Global) -> Result<Project> {
    let mut starts = paths.iter().map(|path| if path.exists() { path.clone() } else { ".".into() });
    let first = starts.next().unwrap_or_else(|| ".".into());
    let project = Project::find(&first, global.variables.clone())?;
    match starts.find(|other| Project::locate(other).as_deref() != project.folder()) {
        Some(other) => Err(Error::usage(format!(
            "{} and {} are in different projects",
            first.display(),
            other.display()
        ))
        .with_hint("run them with separate commands")),
        None => Ok(project),
    }
}

/// Whether a command opens the pipelines' sources.
#[derive(Clone, Copy)]
pub(crate) enum Sources {
    Needed,
    Unused,
}

/// The pipeline files that a command was pointed at.
pub(crate) struct Repo<'a> {
    pub files: Vec<PipelineFile<'a>>,
    /// For each file, whether the command applies to it. The others only keep their place in the order.
    pub selected: Vec<bool>,
    pub graph: Graph,
    /// Test files that were met while looking for pipelines.
    pub tests: Vec<PathBuf>,
    /// What is wrong with the files as a whole.
    problems: Vec<Error>,
}

impl<'a> Repo<'a> {
    pub(crate) fn open(project: &'a Project, selection: &Selection) -> Result<Self> {
        let found = discover::find(project, &selection.paths)?;
        let (files, mut problems) = (found.files, found.problems);
        let graph = Graph::new(&files, found.is_whole, &mut problems);
        let mut selected = found.wanted;
        let included = matches(&files, "--select", &selection.select, &mut problems)?;
        let mut idle_exclusions = Vec::new();
        let excluded = matches(&files, "--exclude", &selection.exclude, &mut idle_exclusions)?;
        idle_exclusions.iter().for_each(|doubt| tracing::warn!("{doubt}"));
        for (at, is_selected) in selected.iter_mut().enumerate() {
            *is_selected &= (selection.select.is_empty() || included[at]) && !excluded[at];
        }
        if problems.is_empty() && !selected.contains(&true) {
            problems.push(match files.is_empty() {
                true => Error::usage("found no pipeline")
                    .with_hint("name a YAML file, or start with `mergeline init`"),
                false => Error::usage("--select and --exclude leave no pipeline"),
            });
        }
        Ok(Self { files, selected, graph, tests: found.tests, problems })
    }

    /// The selected pipelines, at their files' places, and every problem found on the way.
    pub(crate) fn read(&self, sources: Sources) -> (Vec<Option<Pipeline>>, Vec<Error>) {
        let mut problems = self.problems.clone();
        let mut read = |file: &PipelineFile<'_>| {
            let pipeline = match sources {
                Sources::Needed => file.pipeline(),
                Sources::Unused => file.pipeline_without_source(),
            };
            let pipeline = pipeline.map_err(|error| problems.push(error)).ok()?;
            for (key, error) in Files::check_options(&pipeline.source) {
                problems.push(error.at(file.place(&format!("source.{key}"))));
            }
            Some(pipeline)
        };
        let pipelines: Vec<_> =
            self.files.iter().zip(&self.selected).map(|(file, is)| is.then(|| read(file))?).collect();
        (pipelines, problems)
    }

    /// Like [`read`](Self::read), but any problem is an error.
    pub(crate) fn pipelines(&self, sources: Sources) -> Result<Vec<Option<Pipeline>>> {
        let (pipelines, problems) = self.read(sources);
        Error::any_of(problems).map(|()| pipelines)
    }
}

/// For each file, whether one of `patterns` matches it. A pattern that matches none is a problem.
fn matches(
    files: &[PipelineFile<'_>],
    flag: &str,
    patterns: &[String],
    problems: &mut Vec<Error>,
) -> Result<Vec<bool>> {
    let mut matched = vec![false; files.len()];
    for text in patterns {
        let (is_tag, glob) = text.strip_prefix("tag:").map_or((false, text.as_str()), |tag| (true, tag));
        let pattern = Pattern::new(glob)
            .map_err(|error| Error::usage(format!("{flag} {}: {}", quoted(text), error.msg)))?;
        let labels = |file: &PipelineFile<'_>| {
            if is_tag { file.tags().to_vec() } else { vec![file.name().to_owned()] }
        };
        let hits: Vec<usize> = (0..files.len())
            .filter(|&at| labels(&files[at]).iter().any(|label| pattern.matches(label)))
            .collect();
        if hits.is_empty() {
            let known: BTreeSet<String> = files.iter().flat_map(labels).collect();
            problems.push(Error::usage(format!(
                "{flag} {} matches no pipeline; {}",
                quoted(text),
                suggest(glob, known)
            )));
        }
        hits.into_iter().for_each(|at| matched[at] = true);
    }
    Ok(matched)
}
