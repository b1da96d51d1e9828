//! A commit as one script with one transaction.
//!
//! Two transactions that only insert never conflict, and BigQuery enforces no key. So each one starts by
//! updating the one row of the target's state table, which makes BigQuery abort all but one of them.

use mergeline_core::{
    Result,
    sink::{COMMITS, Commit, Effect},
};

use super::{GoogleSql, KNOWN_COLUMNS, Shape, joined, lookup::Lookups, stale_if, write::Dml};
use crate::sql::{Renderer, indent};

/// A column of the same name would hide a variable, and no user's column starts like this.
const NUMBER: &str = "_ml_this_commit";

pub(in crate::bigquery) struct Transaction {
    /// A block whose result is the commit's number.
    pub block: String,
    /// How many DML statements each step runs.
    statements_per_step: Vec<usize>,
}

impl Transaction {
    /// `columns_before` is the most that [`KNOWN_COLUMNS`] may be, if that is more than the tables have.
    pub(in crate::bigquery) fn new(
        sql: GoogleSql<'_>,
        commit: &Commit,
        columns_before: usize,
    ) -> Result<Self> {
        let state = sql.path(&commit.lock.table.name);
        let columns = Shape::of(commit, true).column_count();
        let guards = commit.guards.iter().map(|guard| sql.exists(guard));
        let outdated =
            [Ok("@@row_count != 1".into())].into_iter().chain(guards).collect::<Result<Vec<_>>>()?;
        let mut body = vec![
            "BEGIN TRANSACTION".into(),
            format!(
                "UPDATE {state} AS state\n\
                 SET {COMMITS} = state.{COMMITS} + 1, {KNOWN_COLUMNS} = {columns}\n\
                 WHERE state.{KNOWN_COLUMNS} <= {}",
                columns.max(columns_before)
            ),
            stale_if(&outdated),
            format!("SET {NUMBER} = (SELECT state.{COMMITS} FROM {state} AS state)"),
        ];

        let lookups = Lookups::default();
        let sql = GoogleSql { lookups: Some(&lookups), ..sql };
        let dml = Dml { sql: &sql, renderer: Renderer::new(&sql).with_commit_number(NUMBER.into()) };
        for write in commit.steps.iter().map(|step| &step.write).chain(&commit.records) {
            body.extend(lookups.around(|| dml.statements(write))?);
        }
        body.extend(["COMMIT TRANSACTION".into(), format!("SELECT {NUMBER} AS commit_number")]);

        let statements = [vec![format!("DECLARE {NUMBER} INT64")], lookups.declarations(), body].concat();
        Ok(Self {
            block: format!("BEGIN\n{}\nEND", indent(&joined(&statements))),
            statements_per_step: commit
                .steps
                .iter()
                .map(|step| 1 + usize::from(dml.takes_two(&step.write)))
                .collect(),
        })
    }

    /// The effect of each step, from those of all the script's DML statements, if none is missing.
    pub(in crate::bigquery) fn effects(&self, commit: &Commit, statements: &[Effect]) -> Option<Vec<Effect>> {
        let (_lock, mut rest) = statements.split_first()?;
        let mut effects = Vec::new();
        for &count in &self.statements_per_step {
            let ours = rest.split_off(..count)?;
            let mut effect = Effect::default();
            effect.written = ours.iter().map(|effect| effect.written).sum();
            effect.deleted = ours.iter().map(|effect| effect.deleted).sum();
            effects.push(effect);
        }
        (rest.len() == commit.records.len()).then_some(effects)
    }
}
