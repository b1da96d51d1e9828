//! `drop-slot`: the one command that changes a source.

use std::path::PathBuf;

use mergeline_core::{CancellationToken, Error, Result, Runner};
use serde_json::json;

use crate::{
    args::{Global, OutputFormat, Selection},
    output::{harmless, print, print_json},
    repo::{Repo, Sources, project_of},
};

pub(super) async fn of(path: PathBuf, global: &Global, cancel: &CancellationToken) -> Result<()> {
    let selection = Selection { paths: vec![path], ..Selection::default() };
    let project = project_of(&selection.paths, global)?;
    let repo = Repo::open(&project, &selection)?;
    let pipelines: Vec<_> = repo.pipelines(Sources::Needed)?.into_iter().flatten().collect();
    let [pipeline] = &pipelines[..] else {
        return Err(Error::usage("drop-slot takes one pipeline, but that folder has several")
            .with_hint("name its file"));
    };
    // The slot's name is in the target's ledger.
    let sink = project.sink(global.sink.as_deref())?.open_to_look(cancel).await?;
    let dropped = Runner::new(sink, cancel).release_source(pipeline).await?;
    match global.output {
        OutputFormat::Json => print_json(&json!({"pipeline": pipeline.name, "dropped": dropped})),
        _ if dropped.is_empty() => print("there is no slot to drop\n"),
        _ => print(&*harmless(&format!("dropped {}\n", dropped.join(" and ")))),
    }
    .map(drop)
}
