//! The one interpreter of cases. It writes files as a user would, and judges what comes of each command.
//!
//! How a command is carried out is an [`Executor`]'s matter, so a case means the same in a plugin's own
//! tests and through the binary.

use std::{collections::BTreeMap, fs, path::Path};

use mergeline_core::{Error, Result};
use serde_json::{Map, Value as Json};

use super::format::{Step, Variant};
use crate::laws::must_fail;

/// The name of the pipeline's file in a case's folder.
pub(super) const PIPELINE_FILE: &str = "case.yaml";

/// `mergeline VERB case.yaml ARGS...`
pub(super) struct Command<'a> {
    pub verb: &'a str,
    pub args: &'a [String],
    pub env: &'a BTreeMap<String, String>,
}

/// What readers see, as `show --output json` prints it.
pub(super) struct Shown {
    /// `None` if they cannot be told, because there is no row.
    pub columns: Option<Vec<String>>,
    pub rows: Vec<Map<String, Json>>,
}

/// Carries out commands on the pipeline in one folder, whose target is a table of its own.
pub(super) trait Executor {
    fn folder(&self) -> &Path;

    fn table(&self) -> &str;

    /// The inner result is the command's. The outer one fails if the command could not be tried, or
    /// crashed, which no case may take for the refusal that it expects.
    async fn execute(&mut self, command: &Command<'_>) -> Result<Result<()>>;

    async fn show(&mut self) -> Result<Shown>;
}

/// What readers must see.
struct Expected<'a> {
    columns: &'a str,
    /// `None` if the case does not say.
    rows: Option<&'a [String]>,
}

pub(super) async fn play(variant: Variant<'_>, executor: &mut impl Executor) -> Result<()> {
    let mut expected = Expected { columns: &variant.case.columns, rows: None };
    for (number, step) in (1..).zip(&variant.case.steps) {
        // After a refusal, the rows must be as before.
        if step.fails.is_none() {
            let columns = step.columns.as_deref().unwrap_or(expected.columns);
            expected = Expected { columns, rows: step.rows.as_deref() };
        }
        let result = play_step(variant, number, step, &expected, executor).await;
        result.map_err(|error| error.at(format!("step {number}")))?;
    }
    Ok(())
}

async fn play_step(
    variant: Variant<'_>,
    number: usize,
    step: &Step,
    expected: &Expected<'_>,
    executor: &mut impl Executor,
) -> Result<()> {
    let (batch, bytes) = step.batch(number)?;
    fs::write(executor.folder().join(&batch), bytes).map_err(Error::from_cause)?;
    let strategy = step.strategy.as_deref().unwrap_or(variant.strategy);
    write_pipeline(Variant { strategy, ..variant }, &batch, executor)?;
    let outcome = executor.execute(&Command { verb: "run", args: &step.args, env: &step.env }).await?;
    match &step.fails {
        Some(texts) => must_fail(outcome, texts)?,
        None => outcome?,
    }
    write_pipeline(variant, &batch, executor)?;
    expected.check(executor).await?;
    if variant.compacts && step.fails.is_none() {
        executor.execute(&Command { verb: "compact", args: &[], env: &BTreeMap::new() }).await??;
        expected.check(executor).await.map_err(|error| error.at("after compaction"))?;
    }
    Ok(())
}

fn write_pipeline(variant: Variant<'_>, batch: &str, executor: &impl Executor) -> Result<()> {
    let spec = variant.case.pipeline(variant.strategy, batch, executor.table());
    fs::write(executor.folder().join(PIPELINE_FILE), format!("{spec:#}")).map_err(Error::from_cause)
}

impl Expected<'_> {
    async fn check(&self, executor: &mut impl Executor) -> Result<()> {
        let Some(wanted) = self.rows else { return Ok(()) };
        let (shown, names) = (executor.show().await?, self.columns.split('|').collect::<Vec<_>>());
        if let Some(columns) = shown.columns
            && sorted(&columns) != sorted(&names)
        {
            return Err(Error::refused(format!("columns {columns:?}, wanted {names:?}")));
        }
        let lines: Vec<String> = (shown.rows.iter())
            .map(|row| names.iter().map(|name| cell(row.get(*name))).collect::<Vec<_>>().join("|"))
            .collect();
        let (lines, wanted) = (sorted(&lines), sorted(wanted));
        if lines == wanted {
            Ok(())
        } else {
            Err(Error::refused(format!("rows {lines:?}, wanted {wanted:?}")))
        }
    }
}

fn sorted(texts: &[impl AsRef<str>]) -> Vec<&str> {
    let mut texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
    texts.sort_unstable();
    texts
}

/// A value as a case writes it.
fn cell(value: Option<&Json>) -> String {
    match value {
        None => "<absent>".to_owned(),
        Some(Json::Null) => "<null>".to_owned(),
        Some(Json::String(text)) => text.clone(),
        Some(Json::Number(number)) => number.to_string().trim_end_matches(".0").to_owned(),
        Some(other) => other.to_string(),
    }
}
