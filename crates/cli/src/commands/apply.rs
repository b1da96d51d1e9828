//! `run`, `plan` and `compact`, over any number of pipelines.

use futures_util::{StreamExt, stream::FuturesUnordered};
use mergeline_core::{
    CancellationToken, Error, Load, Report, Result, Runner,
    spec::{ChosenSink, Pipeline},
};

use crate::{
    Exit,
    args::{Global, ManyArgs, RunArgs},
    output::{
        log::Bar,
        report::{Ending, print_endings},
    },
    repo::{Repo, Schedule, Sources, project_of},
};

#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Run(&'a RunArgs),
    Plan(&'a RunArgs),
    Compact(&'a ManyArgs),
}

pub(super) async fn all(work: Work<'_>, global: &Global, cancel: &CancellationToken) -> Result<Exit> {
    let (Work::Run(RunArgs { many, .. }) | Work::Plan(RunArgs { many, .. }) | Work::Compact(many)) = work;
    let names_sources = matches!(work, Work::Run(run) | Work::Plan(run) if !run.sources.is_empty());
    if names_sources && many.selection.paths.len() > 1 {
        return Err(Error::usage("--source is for one pipeline, but several paths are given")
            .with_hint("if they are data files, repeat --source for each, or put the glob in quotes"));
    }
    let project = project_of(&many.selection.paths, global)?;
    let repo = Repo::open(&project, &many.selection)?;
    let are_unused = names_sources || matches!(work, Work::Compact(_));
    let pipelines = repo.pipelines(if are_unused { Sources::Unused } else { Sources::Needed })?;
    if names_sources && pipelines.iter().flatten().count() > 1 {
        return Err(
            Error::usage("--source is for one pipeline, but several are selected").with_hint("name its file")
        );
    }
    let sink = project.sink(global.sink.as_deref())?;

    let mut schedule = Schedule::new(&repo.graph, &pipelines);
    let (mut idle, mut running, mut endings) = (Vec::new(), FuturesUnordered::new(), Vec::new());
    loop {
        while running.len() < many.jobs.get()
            && let Some((at, pipeline, blocker)) = schedule.next()
        {
            let reason = match blocker {
                _ if cancel.is_cancelled() => "interrupted".into(),
                Some(failed) => format!("{} failed", failed.name),
                None => {
                    let (mut runner, sink) = (idle.pop(), &sink);
                    running.push(async move {
                        (at, pipeline, one(work, pipeline, &mut runner, sink, cancel).await, runner)
                    });
                    continue;
                }
            };
            endings.push((pipeline, Ending::Skipped(reason)));
            schedule.finish(at, false);
        }
        let Some((at, pipeline, result, runner)) = running.next().await else { break };
        idle.extend(runner);
        schedule.finish(at, result.is_ok());
        endings.push((pipeline, logged(pipeline, result)));
    }
    // Closing a DuckDB file writes it out, and frees it for other processes.
    drop(idle);
    print_endings(global.output, &endings)?;
    let exits = endings.iter().map(|(_, ending)| match ending {
        Ending::Failed(error) => error.into(),
        Ending::Skipped(_) if cancel.is_cancelled() => Exit::Interrupted,
        _ => Exit::Done,
    });
    Ok(exits.max().unwrap_or(Exit::Done))
}

/// Runs one pipeline. `runner` is a session to reuse, and is opened if there is none.
async fn one(
    work: Work<'_>,
    pipeline: &Pipeline,
    runner: &mut Option<Runner>,
    sink: &ChosenSink,
    cancel: &CancellationToken,
) -> Result<Report> {
    let bar = Bar::new(&pipeline.name);
    let load = match work {
        Work::Run(run) | Work::Plan(run) => find_batch(pipeline, run, cancel).await?,
        Work::Compact(_) => Load::default(),
    };
    let runner = match (runner.take(), work) {
        (Some(open), _) => runner.insert(open),
        (None, Work::Plan(_)) => runner.insert(Runner::new(sink.open_to_look(cancel).await?, cancel)),
        (None, _) => runner.insert(Runner::new(sink.open(cancel).await?, cancel)),
    };
    runner.on_progress(bar.listener());
    match work {
        Work::Run(_) => runner.run(pipeline, &load).await,
        Work::Plan(_) => runner.plan(pipeline, &load).await,
        Work::Compact(many) => runner.compact(pipeline, &many.partitions).await,
    }
}

async fn find_batch(pipeline: &Pipeline, run: &RunArgs, cancel: &CancellationToken) -> Result<Load> {
    let (pipeline, sources) = (pipeline.clone(), run.sources.clone());
    let finding = tokio::task::spawn_blocking(move || crate::load_of(&pipeline, &sources));
    let mut load =
        cancel.run_until_cancelled(finding).await.ok_or_else(Error::interrupted)?.map_err(Error::fatal)??;
    load.partitions = run.many.partitions.clone();
    load.batch_id = run.batch_id.clone();
    Ok(load)
}

fn logged(pipeline: &Pipeline, result: Result<Report>) -> Ending {
    let pipeline = &pipeline.name;
    match result {
        Ok(report) => {
            report.warnings.iter().for_each(|warning| tracing::warn!(%pipeline, "{warning}"));
            tracing::debug!(%pipeline, status = ?report.outcome, rows_read = report.rows_read, "finished");
            Ending::Done(Box::new(report))
        }
        Err(error) => {
            tracing::error!(%pipeline, "{error}");
            Ending::Failed(error)
        }
    }
}
