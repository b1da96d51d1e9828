//! Carries out a case's commands with the library, so that a sink needs no binary to be tested.

use std::path::Path;

use mergeline_core::{
    Error, Load, Report, Result,
    spec::{Pipeline, PipelineFile, Project},
};

use super::{
    format::Case,
    play::{Command, Executor, PIPELINE_FILE, Said, Shown},
};
use crate::sandbox::Sandbox;

/// Whether the case has a flag that only the command line knows.
pub(super) fn needs_binary(case: &Case) -> bool {
    case.steps.iter().any(|step| load_from(&step.args).is_none())
}

fn load_from(args: &[String]) -> Option<Load> {
    let mut load = Load::default();
    for pair in args.chunks(2) {
        match pair {
            [flag, value] if flag == "--partition" => load.partitions.push(value.clone()),
            [flag, value] if flag == "--batch-id" => load.batch_id = Some(value.clone()),
            _ => return None,
        }
    }
    Some(load)
}

fn read_pipeline(folder: &Path) -> Result<Pipeline> {
    PipelineFile::read(&Project::default(), &folder.join(PIPELINE_FILE))?.pipeline()
}

fn said(report: Report) -> Said {
    Said { warnings: report.warnings.join("\n"), report: serde_json::json!(report) }
}

impl Executor for Sandbox<'_> {
    fn folder(&self) -> &Path {
        Sandbox::folder(self)
    }

    fn table(&self) -> &str {
        &self.pipeline.target().table
    }

    /// The command's environment is not set, since all threads of the process would share it.
    async fn execute(&mut self, command: &Command<'_>) -> Result<Result<Said>> {
        let load = load_from(command.args);
        let load = load.ok_or_else(|| Error::usage(format!("{:?} needs the binary", command.args)))?;
        let pipeline = match read_pipeline(self.folder()) {
            Ok(pipeline) => pipeline,
            Err(refusal) => return Ok(Err(refusal)),
        };
        match command.verb {
            "run" => Ok(self.runner.run(&pipeline, &load).await.map(said)),
            "compact" => Ok(self.runner.compact(&pipeline, &load.partitions).await.map(said)),
            other => Err(Error::usage(format!("`{other}` needs the binary"))),
        }
    }

    async fn show(&mut self) -> Result<Shown> {
        let pipeline = read_pipeline(self.folder())?;
        let result = self.runner.show(&pipeline, None).await?;
        let columns: Vec<String> = result.columns().iter().map(|column| column.name.clone()).collect();
        let mut rows = Vec::new();
        for row in result.collect().await? {
            let cells: Vec<_> =
                row.iter().map(serde_json::to_value).collect::<Result<_, _>>().map_err(Error::from_cause)?;
            rows.push(columns.iter().cloned().zip(cells).collect());
        }
        Ok(Shown { columns: Some(columns), rows })
    }
}
