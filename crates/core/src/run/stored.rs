//! What the sink holds for a target, as one attempt saw it.

use std::collections::BTreeSet;

use super::{
    columns,
    ledger::{Ledger, RunRecord, Settings},
};
use crate::{
    Error, Result, Target,
    data::{Column, same_name},
    error::quoted,
    plan::{Layout, RESERVED_PREFIX, col, lit},
    sink::{Catalog, RelationKind, Sink},
    spec::Pipeline,
};

pub(super) struct Stored {
    pub ledger: Ledger,
    /// The relations that were looked for.
    pub names: Vec<String>,
    pub catalog: Catalog,
    /// How many commits the state table has counted.
    pub commits: u64,
    pub last_run: Option<RunRecord>,
}

impl Stored {
    /// Looks at the relations whose names are known before the columns are.
    pub(super) async fn inspect(sink: &mut dyn Sink, pipeline: &Pipeline) -> Result<Self> {
        let ledger = Ledger::of(&pipeline.target.table);
        let mut names = vec![pipeline.intake.home.clone(), pipeline.target.table.clone()];
        names.dedup();
        names.extend(ledger.names());
        let catalog = sink.inspect(&names).await?;
        Ok(Self { ledger, names, catalog, commits: 0, last_run: None })
    }

    /// Looks at the rest of the layout's relations.
    pub(super) async fn inspect_layout(&mut self, sink: &mut dyn Sink, layout: &Layout) -> Result<()> {
        let more: Vec<String> = layout.names().filter(|name| !self.names.contains(name)).cloned().collect();
        if !more.is_empty() {
            self.catalog.extend(sink.inspect(&more).await?);
            self.names.splice(..0, more);
        }
        Ok(())
    }

    pub(super) async fn is_outdated(&self, sink: &mut dyn Sink) -> bool {
        sink.inspect(&self.names).await.is_ok_and(|now| now != self.catalog)
    }

    /// Reads the last run, and refuses a target that was laid out for another pipeline.
    pub(super) async fn read_ledger(&mut self, sink: &mut dyn Sink, pipeline: &Pipeline) -> Result<()> {
        let Some(state) = self.ledger.read_state(sink, &self.catalog).await? else { return Ok(()) };
        self.commits = state.commits;
        if let Some(difference) = difference(&state.settings, &pipeline.settings()) {
            let table = &pipeline.target.table;
            return Err(Error::refused(format!("{} was laid out for {difference}", quoted(table)))
                .with_hint(format!(
                    "change the pipeline back, or give it a new target and fill that once with \
                     `source: {{table: {table}}}`, which leaves remembered deletes behind; \
                     to start over, drop it and every `{table}__*` table"
                )));
        }
        if self.catalog.contains_key(&self.ledger.runs.name) {
            self.last_run = self.ledger.newest_run(sink, None).await?;
        }
        Ok(())
    }

    /// Refuses a state table that is older than the run records, since a new change would lose its ties.
    pub(super) async fn check_numbering(&self, sink: &mut dyn Sink) -> Result<()> {
        let last = self.last_run.as_ref().map_or(0, |run| run.number);
        let is_behind = |commits: u64| (1..last).contains(&commits);
        // The state is read again, since a rival may have committed between the first two reads.
        if is_behind(self.commits)
            && self.ledger.read_state(sink, &self.catalog).await?.is_some_and(|now| is_behind(now.commits))
        {
            let (state, runs) = (quoted(&self.ledger.state.name), quoted(&self.ledger.runs.name));
            let message =
                format!("{state} counts {} commit(s), but {runs} has the number {last}", self.commits);
            return Err(Error::refused(message).with_hint(format!(
                "restore all of a target's tables from one backup, or set `commits` to {last}"
            )));
        }
        Ok(())
    }

    /// The run whose record has `value` in `column`.
    pub(super) async fn find_run(
        &self,
        sink: &mut dyn Sink,
        column: &str,
        value: &str,
    ) -> Result<Option<RunRecord>> {
        match self.last_run {
            Some(_) => self.ledger.newest_run(sink, Some(col(column).equals(lit(value)))).await,
            None => Ok(None),
        }
    }

    /// The hash of the views, once a run has created or adopted the strategy's tables.
    pub(super) fn layout_digest(&self) -> Option<&str> {
        self.last_run.as_ref()?.layout.as_deref()
    }

    /// The user's columns, if the table that defines them exists.
    pub(super) fn columns(&self, pipeline: &Pipeline) -> Option<Vec<Column>> {
        let home = self.catalog.get(&pipeline.intake.home).filter(|home| home.kind == RelationKind::Table)?;
        let is_users = |column: &&Column| {
            let is_own = pipeline.intake.own_columns.iter().any(|own| same_name(own, &column.name));
            !is_own && !column.name.starts_with(RESERVED_PREFIX)
        };
        Some(home.columns.iter().filter(is_users).cloned().collect())
    }

    pub(super) fn target(&self, pipeline: &Pipeline) -> Result<Option<Target>> {
        self.columns(pipeline).map(|columns| columns::target(pipeline, columns)).transpose()
    }
}

fn difference(stored: &Settings, wanted: &Settings) -> Option<String> {
    let others: BTreeSet<&str> = stored.keys().chain(wanted.keys()).map(String::as_str).collect();
    let key = ["strategy"].into_iter().chain(others).find(|key| stored.get(*key) != wanted.get(*key))?;
    let describe = |settings: &Settings| {
        settings.get(key).map_or(format!("no {key}"), |v| format!("{key} {}", quoted(v)))
    };
    Some(format!("{}, but the pipeline has {}", describe(stored), describe(wanted)))
}
