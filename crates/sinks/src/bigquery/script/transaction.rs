//! A commit as one script with one transaction.
//!
//! Two transactions that only insert never conflict, and BigQuery enforces no key. So each one starts by
//! updating the one row of the target's state table, which makes BigQuery abort all but one of them.

use mergeline_core::{
    Result,
    sink::{COMMITS, Commit, Effect},
};
use mergeline_sql::{Renderer, indent};

use super::{
    dialect::GoogleSql,
    dml::{self, Dml},
    lookup::Lookups,
    measures::{self, Affected, is_reported},
    state::{ExpectedSchema, KNOWN_COLUMNS},
    statements::{joined, stale_if},
};

/// A column of the same name would hide a variable, and no user's column starts like this.
const NUMBER: &str = "_ml_this_commit";

pub(in crate::bigquery) struct Transaction {
    /// A block whose result is the commit's number.
    pub sql: String,
    /// How many DML statements each step runs.
    dml_per_step: Vec<usize>,
    /// How many DML statements the records run together.
    dml_of_records: usize,
}

impl Transaction {
    /// `columns_before_drop` is the most that [`KNOWN_COLUMNS`] may be, if that is more than the tables have.
    pub(in crate::bigquery) fn new(
        dialect: GoogleSql<'_>,
        commit: &Commit,
        columns_before_drop: usize,
    ) -> Result<Self> {
        let affected: Vec<_> =
            commit.steps.iter().enumerate().map(|(at, step)| dml::affected(dialect, at, step)).collect();
        let is_counted = can_count(commit, &affected);
        let mut body = vec!["BEGIN TRANSACTION".into()];
        body.extend(lock(dialect, commit, columns_before_drop)?);

        let lookups = Lookups::default();
        let dialect = dialect.with_lookups(&lookups);
        let renderer = Renderer::new(&dialect).with_commit_number(NUMBER.into());
        let renderer = measures::of_transaction(renderer, dialect.config, is_counted);
        let dml = Dml { dialect: &dialect, renderer };
        for (step, affected) in commit.steps.iter().zip(&affected) {
            let counted: &[_] = if is_counted && is_reported(step) { affected } else { &[] };
            body.extend(lookups.around(|| Ok(with_counting(dml.statements(&step.write)?, counted)))?);
        }
        for record in &commit.records {
            body.extend(lookups.around(|| dml.statements(record))?);
        }
        body.extend(["COMMIT TRANSACTION".into(), format!("SELECT {NUMBER} AS commit_number")]);

        let mut statements = vec![format!("DECLARE {NUMBER} INT64")];
        if is_counted {
            statements.extend(measures::counter_declarations());
        }
        statements.extend(lookups.declarations());
        statements.extend(body);
        Ok(Self {
            sql: format!("BEGIN\n{}\nEND", indent(&joined(&statements))),
            dml_per_step: affected.iter().map(Vec::len).collect(),
            dml_of_records: commit.records.iter().map(|record| dml::statement_count(dialect, record)).sum(),
        })
    }

    /// The effect of each step, from those of all the script's DML statements, if none is missing.
    pub(in crate::bigquery) fn effects_of_steps(&self, statements: &[Effect]) -> Option<Vec<Effect>> {
        let (_lock, mut rest) = statements.split_first()?;
        let mut effects = Vec::new();
        for &count in &self.dml_per_step {
            let ours = rest.split_off(..count)?;
            let mut effect = Effect::default();
            effect.written = ours.iter().map(|effect| effect.written).sum();
            effect.deleted = ours.iter().map(|effect| effect.deleted).sum();
            effects.push(effect);
        }
        (rest.len() == self.dml_of_records).then_some(effects)
    }
}

/// Takes the target's lock and the commit's number, or ends the script if a rival has outdated the commit.
fn lock(dialect: GoogleSql<'_>, commit: &Commit, columns_before_drop: usize) -> Result<[String; 3]> {
    let state = dialect.path(&commit.lock.table.name);
    let columns = ExpectedSchema::after_ddl(commit, true).column_count();
    let update = format!(
        "UPDATE {state} AS state\n\
         SET {COMMITS} = state.{COMMITS} + 1, {KNOWN_COLUMNS} = {columns}\n\
         WHERE state.{KNOWN_COLUMNS} <= {}",
        columns.max(columns_before_drop)
    );
    let mut outdated = vec!["@@row_count != 1".to_owned()];
    outdated.extend(dialect.guards(commit)?);
    let take_number = format!("SET {NUMBER} = (SELECT state.{COMMITS} FROM {state} AS state)");
    Ok([update, stale_if(&outdated), take_number])
}

/// Whether the commit has rows to report, and the script can tell the written ones from the deleted.
fn can_count(commit: &Commit, affected: &[Vec<Affected>]) -> bool {
    let mut reported = commit.steps.iter().zip(affected).filter(|(step, _)| is_reported(step)).peekable();
    reported.peek().is_some() && reported.all(|(_, affected)| !affected.contains(&Affected::Mixed))
}

/// The DML `statements`, each followed by what adds up its rows if `counted` says what they are.
fn with_counting(statements: Vec<String>, counted: &[Affected]) -> Vec<String> {
    let mut script = Vec::new();
    for (at, statement) in statements.into_iter().enumerate() {
        script.push(statement);
        script.extend(counted.get(at).into_iter().flat_map(Affected::counting_statements));
    }
    script
}
