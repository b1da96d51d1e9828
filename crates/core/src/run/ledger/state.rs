//! `__state`: the one row that says how a target is laid out, and that numbers its commits.

use std::collections::{BTreeMap, BTreeSet};

use super::tables::FORMAT;
use crate::{
    Error, Result,
    data::{Row, Value},
    error::quoted,
    plan::{Query, Table, lit},
    run::read::{fetch, has_column},
    sink::{Catalog, Sink},
    spec::Pipeline,
};

type Settings = BTreeMap<String, String>;

/// The row of the state table.
#[derive(Clone)]
pub(in crate::run) struct State {
    pub format: i64,
    /// What the target was laid out with.
    settings: Settings,
    /// It stays 0 on a sink that numbers commits without transactions.
    pub commits: u64,
}

impl State {
    /// The state, if the target was laid out. A newer format is refused.
    pub(super) async fn read(sink: &mut dyn Sink, table: &Table, catalog: &Catalog) -> Result<Option<Self>> {
        let Some(found) = catalog.get(&table.name) else { return Ok(None) };
        let columns = table.columns.iter().take_while(|column| has_column(&found.columns, &column.name));
        let known = Table::new(&table.name, columns.cloned().collect());
        let rows =
            if known.columns.is_empty() { Vec::new() } else { fetch(sink, Query::scan(&known)).await? };
        let name = quoted(&table.name);
        if let Some(format) = rows.first().and_then(|row| row[0].as_i64()).filter(|format| *format > FORMAT) {
            let message =
                format!("{name} has stored format {format}, and this version knows only up to {FORMAT}");
            return Err(Error::refused(message).with_hint("upgrade mergeline"));
        }
        Self::from_rows(&rows).map(Some).ok_or_else(|| {
            Error::refused(format!("{name} is not a Mergeline state table with one row")).with_hint(
                "restore it if it was edited, or choose another target name if it is someone else's",
            )
        })
    }

    fn from_rows(rows: &[Row]) -> Option<Self> {
        let [row] = rows else { return None };
        let [Value::Int64(format), Value::String(settings), Value::Int64(commits)] = &row[..] else {
            return None;
        };
        let (settings, commits) = (serde_json::from_str(settings).ok()?, u64::try_from(*commits).ok()?);
        Some(Self { format: *format, settings, commits })
    }

    /// The row with which a new target of `pipeline` starts.
    pub(super) fn first_row(table: &Table, pipeline: &Pipeline) -> Query {
        let settings = serde_json::json!(pipeline.settings()).to_string();
        Query::row(table.columns.iter().cloned().zip([lit(FORMAT), lit(settings.as_str()), lit(0)]))
    }

    /// Refuses a pipeline that would give the stored rows another meaning.
    pub(super) fn check_settings(&self, pipeline: &Pipeline) -> Result<()> {
        let (stored, wanted, table) = (&self.settings, &pipeline.settings(), &pipeline.target.table);
        let keys: BTreeSet<&str> = stored.keys().chain(wanted.keys()).map(String::as_str).collect();
        let Some(key) = ["strategy"].into_iter().chain(keys).find(|key| stored.get(*key) != wanted.get(*key))
        else {
            return Ok(());
        };
        let is_history = stored.get("strategy").is_some_and(|name| name == "scd2");
        let source = match is_history {
            true => format!("`source: {{sql: \"SELECT <your columns> FROM {table} WHERE is_current\"}}`"),
            false => format!("`source: {{table: {table}}}`"),
        };
        let option = if key == "order_by" { pipeline.intake.order_option } else { key };
        let [stored, wanted] = [stored, wanted].map(|settings| describe(option, settings.get(key)));
        let message = format!("{} was laid out for {stored}, but the pipeline has {wanted}", quoted(table));
        Err(Error::refused(message).with_hint(format!(
            "change the pipeline back, or give it a new target and fill that once with {source}, \
             which leaves remembered deletes behind; to start over, drop it and every `{table}__*` table"
        )))
    }
}

fn describe(option: &str, value: Option<&String>) -> String {
    value.map_or(format!("no {option}"), |value| format!("{option} {}", quoted(value)))
}
