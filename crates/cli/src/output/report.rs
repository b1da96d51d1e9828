//! The summary of `run`, `plan` and `compact`.

use indicatif::{BinaryBytes, HumanCount};
use mergeline_core::{Error, Outcome, Report, Result, spec::Pipeline};
use serde_json::{Value as Json, json};

use super::{harmless, print, print_json, table};
use crate::args::OutputFormat;

/// How one pipeline of several ended.
pub(crate) enum Ending {
    Done(Box<Report>),
    Failed(Error),
    /// It was not started, for this reason.
    Skipped(String),
    /// It cannot be planned before another has run, for this reason. That is no failure.
    Deferred(String),
}

impl Ending {
    fn report(&self) -> Option<&Report> {
        if let Self::Done(report) = self { Some(report) } else { None }
    }
}

pub(crate) fn print_endings(format: OutputFormat, endings: &[(&Pipeline, Ending)]) -> Result<()> {
    if format == OutputFormat::Json {
        return print_json(
            &endings.iter().map(|(pipeline, ending)| as_json(pipeline, ending)).collect::<Vec<_>>(),
        )
        .map(drop);
    }
    let reports: Vec<&Report> = endings.iter().filter_map(|(_, ending)| ending.report()).collect();
    let scripts: Vec<String> = reports
        .iter()
        .filter(|report| report.outcome == Outcome::Planned)
        .map(|report| script(report))
        .collect();
    let deferred = endings.iter().filter(|(_, ending)| matches!(ending, Ending::Deferred(_))).count();
    let mut text = scripts.concat();
    // A plan stays valid SQL, so that it can be saved or piped, unless there is something else to say.
    if scripts.len() + deferred < endings.len() {
        text.push_str(&summary(endings));
        for report in reports.iter().filter(|report| !report.usage.job_ids.is_empty()) {
            text.push_str(&harmless(&format!(
                "\n{} ran the jobs\n  {}\n",
                report.pipeline,
                report.usage.job_ids.join("\n  ")
            )));
        }
    }
    print(text).map(drop)
}

fn as_json(pipeline: &Pipeline, ending: &Ending) -> Json {
    let (status, error, hint) = match ending {
        Ending::Done(report) => return json!(report),
        Ending::Failed(error) => ("failed", error.message(), error.hint()),
        Ending::Skipped(reason) | Ending::Deferred(reason) => ("skipped", reason.as_str(), None),
    };
    let (table, strategy) = (&pipeline.target().table, pipeline.strategy_name());
    json!({"pipeline": pipeline.name, "table": table, "strategy": strategy, "status": status, "error": error, "hint": hint})
}

type Cell = fn(&Report) -> Option<String>;

fn summary(endings: &[(&Pipeline, Ending)]) -> String {
    fn count(count: Option<u64>) -> Option<String> {
        count.map(|count| HumanCount(count).to_string())
    }
    let figures: [(&str, Cell); 9] = [
        ("read", |r| count(Some(r.rows_read).filter(|&rows| rows > 0))),
        ("written", |r| count(r.rows_written)),
        ("deleted", |r| count(r.rows_deleted)),
        ("unchanged", |r| count(r.rows_unchanged.filter(|&rows| rows > 0))),
        ("stale", |r| count(r.rows_stale)),
        ("rejected", |r| count(Some(r.rows_rejected).filter(|&rows| rows > 0))),
        ("partitions", |r| count(Some(r.partitions.len() as u64).filter(|&partitions| partitions > 0))),
        ("billed", |r| r.usage.bytes_billed.map(|bytes| BinaryBytes(bytes).to_string())),
        ("seconds", |r| Some(format!("{:.2}", r.seconds))),
    ];
    let shown: Vec<_> = figures
        .iter()
        .filter(|(_, of)| endings.iter().any(|(_, ending)| ending.report().and_then(of).is_some()))
        .collect();
    let rows = endings.iter().map(|(pipeline, ending)| {
        let status = match ending {
            Ending::Done(report) => match report.outcome {
                Outcome::Applied => "applied".into(),
                Outcome::AlreadyApplied => "already applied".into(),
                Outcome::Planned => "planned".into(),
                _ => "nothing to do".into(),
            },
            Ending::Failed(_) => "failed".into(),
            Ending::Skipped(reason) => format!("skipped: {reason}"),
            Ending::Deferred(_) => "skipped".into(),
        };
        let figures = shown.iter().map(|(_, of)| ending.report().and_then(of).unwrap_or_else(|| "-".into()));
        [pipeline.name.clone(), pipeline.strategy_name().into(), status].into_iter().chain(figures).collect()
    });
    let header: Vec<&str> =
        ["pipeline", "strategy", "status"].into_iter().chain(shown.iter().map(|(name, _)| *name)).collect();
    table(&header, rows, |at| at > 2)
}

fn script(report: &Report) -> String {
    let Report { pipeline, table, strategy, rows_read, partitions, .. } = report;
    let mut notes = vec![format!("{pipeline}: {} rows into {table}, by {strategy}", HumanCount(*rows_read))];
    notes.extend(partitions.chunks(8).map(|some| format!("partitions: {}", some.join(", "))));
    notes.extend(report.estimated_bytes.map(|bytes| format!("estimated scan: {}", BinaryBytes(bytes))));
    let notes: String = notes.iter().map(|note| format!("-- {}\n", note.replace('\n', " "))).collect();
    let statements: String =
        report.script.iter().map(|sql| format!("{};\n", sql.trim_end().trim_end_matches(';'))).collect();
    harmless(&format!("{notes}{statements}\n")).into_owned()
}
