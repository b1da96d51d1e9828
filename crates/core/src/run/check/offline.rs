//! Whether a pipeline's checks can be run at all, told without a batch or a sink. The strategy is asked to
//! plan for a made-up target, which has every column that the pipeline mentions.

use serde_json::Value as Json;

use super::user;
use crate::{
    Batch, Error, Result,
    data::{Column, ColumnType, find_column, same_name},
    error::quoted,
    spec::Pipeline,
};

impl Pipeline {
    /// Fails if every run would refuse one of its checks, because its strategy cannot support it.
    pub fn verify_checks(&self) -> Result<()> {
        let own = &self.intake.own_columns;
        if let Some(name) = self.checks.columns().find(|name| own.iter().any(|own| same_name(own, name))) {
            let (name, strategy) = (quoted(name), self.strategy_name());
            return Err(Error::usage(format!("`checks` names {name}, which {strategy} fills itself"))
                .with_hint("checks see only the batch's own columns"));
        }
        // A strategy may want more of its columns than can be guessed. The run then has the last word.
        let Ok(target) = self.target_with(mentioned_columns(self)) else { return Ok(()) };
        let batch = Batch::new(&target, &[])?;
        let Ok(plan) = self.strategy().load(&target, &batch) else { return Ok(()) };
        user::preview(self, &target, &batch, &plan)
            .map(drop)
            .map_err(|error| Error::usage(error.message()).with_hint(error.hint().unwrap_or_default()))
    }
}

/// Any text among the strategy's options may be a column's name. Timestamps can play every part but one.
fn mentioned_columns(pipeline: &Pipeline) -> Vec<Column> {
    let mut columns = pipeline.target.columns.clone();
    let by_range = pipeline.target.partition_by.iter().filter(|by| by.range.is_some());
    let integers = by_range.map(|by| Column::new(&by.field, ColumnType::Int64));
    let names =
        pipeline.columns_in_options().map(String::as_str).chain(texts_in(pipeline.strategy_options()));
    for column in integers.chain(names.map(|name| Column::new(name, ColumnType::Timestamp))) {
        if find_column(&columns, &column.name).is_none() {
            columns.push(column);
        }
    }
    columns
}

fn texts_in(json: &Json) -> Vec<&str> {
    match json {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(texts_in).collect(),
        Json::Object(members) => members.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
