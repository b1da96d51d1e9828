//! `show`, `query` and `history`: the commands that print rows. Only `query` can change anything.

use std::{collections::BTreeSet, path::PathBuf};

use mergeline_core::{
    CancellationToken, Error, Result, Runner,
    data::{Column, ColumnType, Value},
    spec::{Pipeline, Project},
};

use crate::{
    args::{Global, OutputFormat, Selection},
    output::rows::{RowPrinter, print_rows},
    repo::{Repo, Sources, project_of},
};

const SHOWN_ROWS: u64 = 50;
const SHOWN_COMMITS: u64 = 20;

fn limit_for(format: OutputFormat, given: Option<u64>, in_a_table: u64) -> Option<u64> {
    given.or((format == OutputFormat::Table).then_some(in_a_table))
}

async fn open(
    selection: &Selection,
    global: &Global,
    cancel: &CancellationToken,
) -> Result<(Vec<Pipeline>, Runner)> {
    let project = project_of(&selection.paths, global)?;
    let repo = Repo::open(&project, selection)?;
    repo.warn_of_unused(&global.variables);
    let pipelines = repo.pipelines(Sources::Unused)?.into_iter().flatten().collect();
    let sink = project.sink(global.sink.as_deref())?.open_to_look(cancel).await?;
    Ok((pipelines, Runner::new(sink, cancel)))
}

pub(super) async fn show(
    path: PathBuf,
    given: Option<u64>,
    global: &Global,
    cancel: &CancellationToken,
) -> Result<()> {
    let (pipelines, mut runner) =
        open(&Selection { paths: vec![path], ..Selection::default() }, global, cancel).await?;
    let [pipeline] = &pipelines[..] else {
        return Err(
            Error::usage("show takes one pipeline, but that folder has several").with_hint("name its file")
        );
    };
    let limit = limit_for(global.output, given, SHOWN_ROWS);
    let rows = runner.show(pipeline, limit.map(|limit| limit.saturating_add(1))).await?;
    if print_rows(global.output, rows, limit).await? && given.is_none() {
        tracing::info!(
            "these are the first {SHOWN_ROWS} rows; see more with --limit, or all with --output json or csv"
        );
    }
    Ok(())
}

pub(super) async fn query(sql: &str, global: &Global, cancel: &CancellationToken) -> Result<()> {
    let project = Project::find(".".as_ref(), global.variables.clone())?;
    let mut sink = project.sink(global.sink.as_deref())?.open(cancel).await?;
    print_rows(global.output, sink.query(sql).await?, None).await.map(drop)
}

pub(super) async fn history(
    selection: &Selection,
    given: Option<u64>,
    global: &Global,
    cancel: &CancellationToken,
) -> Result<()> {
    let (pipelines, mut runner) = open(selection, global, cancel).await?;
    let (mut printer, mut seen) = (None, BTreeSet::new());
    for pipeline in pipelines.iter().filter(|pipeline| seen.insert(&pipeline.target().table)) {
        let Some(runs) = runner.history(pipeline, limit_for(global.output, given, SHOWN_COMMITS)).await?
        else {
            continue;
        };
        let printer = match &mut printer {
            Some(printer) => printer,
            none => none.insert(RowPrinter::new(
                global.output,
                &[&[Column::new("table", ColumnType::String)], runs.columns()].concat(),
            )?),
        };
        let table = Value::from(&*pipeline.target().table);
        printer.page(
            runs.collect().await?.into_iter().map(|run| [vec![table.clone()], run].concat()).collect(),
        )?;
    }
    if printer.is_none() {
        tracing::info!("nothing has been committed to {} yet", runner.sink().label());
    }
    printer.map_or_else(|| RowPrinter::new(global.output, &[]), Ok)?.finish()
}
