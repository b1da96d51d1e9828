//! The runner's own tables beside a target. They are ordinary tables to a sink, and a stored format
//! to users: `docs/stored-format.md` describes them.

use std::collections::BTreeMap;

use crate::{
    Error, Result,
    data::{
        Column,
        ColumnType::{self, Int64, String as Text, Timestamp},
        Row, Value,
    },
    error::quoted,
    helper_name,
    plan::{Expr, Query, SortKey, Table, Write, col, lit},
    sink::{COMMITS, Catalog, Lock, Read, Sink},
};

const FORMAT: i64 = 1;

pub(super) const NUMBER: &str = "number";
pub(super) const RUN_ID: &str = "run_id";
pub(super) const BATCH_ID: &str = "batch_id";
pub(super) const DIGEST: &str = "digest";
pub(super) const LAYOUT: &str = "layout";
const COMMITTED_AT: &str = "committed_at";

pub(super) type Settings = BTreeMap<String, String>;

pub(super) struct Ledger {
    pub state: Table,
    pub runs: Table,
    pub files: Table,
    pub rejects: Table,
}

/// The row of the state table.
pub(super) struct State {
    /// What the target was laid out with.
    pub settings: Settings,
    /// It stays 0 on a sink that numbers commits without transactions.
    pub commits: u64,
}

/// What later runs need to know of an earlier one.
#[derive(Debug, Clone)]
pub(super) struct RunRecord {
    pub number: u64,
    /// A hash of the batch's content, if it had an id.
    pub digest: Option<String>,
    /// A hash of the views, if the strategy's tables existed after the run.
    pub layout: Option<String>,
}

impl Ledger {
    pub(super) fn of(target: &str) -> Self {
        let table = |role, columns: &[(&str, ColumnType)]| {
            let columns = columns.iter().map(|(name, ty)| Column::new(*name, ty.clone())).collect();
            Table::new(helper_name(target, role), columns)
        };
        let runs = [
            (NUMBER, Int64),
            (COMMITTED_AT, Timestamp),
            ("pipeline", Text),
            ("action", Text),
            (BATCH_ID, Text),
            ("source", Text),
            ("rows_read", Int64),
            ("rows_rejected", Int64),
            ("partitions", Int64),
            (RUN_ID, Text),
            (DIGEST, Text),
            (LAYOUT, Text),
        ];
        let rejects = [("file", Text), ("line", Int64), ("reason", Text), ("record", Text)];
        Self {
            state: table("state", &[("format", Int64), ("settings", Text), (COMMITS, Int64)]),
            runs: table("runs", &runs).unique_by(&[NUMBER.into()]),
            files: table("files", &[(NUMBER, Int64), ("path", Text), (DIGEST, Text)]),
            rejects: table(
                "rejects",
                &[&[(NUMBER, Int64), (COMMITTED_AT, Timestamp)], &rejects[..]].concat(),
            ),
        }
    }

    /// The state table comes last: it is created first, so whoever has seen another will see it too.
    pub(super) fn names(&self) -> [String; 4] {
        [&self.files, &self.rejects, &self.runs, &self.state].map(|table| table.name.clone())
    }

    pub(super) fn lock(&self, catalog: &Catalog, settings: &Settings) -> Lock {
        let values = [lit(FORMAT), lit(serde_json::json!(settings).to_string().as_str()), lit(0)];
        let first_row = Query::row(self.state.columns.iter().cloned().zip(values));
        Lock {
            table: self.state.clone(),
            first_row: (!catalog.contains_key(&self.state.name)).then_some(first_row),
        }
    }

    /// The state, if the target was laid out. A newer format is refused.
    pub(super) async fn read_state(&self, sink: &mut dyn Sink, catalog: &Catalog) -> Result<Option<State>> {
        let Some(relation) = catalog.get(&self.state.name) else { return Ok(None) };
        let has = |column: &&Column| relation.columns.iter().any(|found| found.name == column.name);
        let columns: Vec<Column> = self.state.columns.iter().take_while(has).cloned().collect();
        let rows = match columns.is_empty() {
            true => Vec::new(),
            false => fetch(sink, Query::scan(&Table::new(&self.state.name, columns))).await?,
        };
        let name = quoted(&self.state.name);
        let state = match rows.iter().map(Vec::as_slice).collect::<Vec<_>>()[..] {
            [[Value::Int64(format), ..]] if *format > FORMAT => {
                let message =
                    format!("{name} has stored format {format}, and this version knows only up to {FORMAT}");
                return Err(Error::refused(message).with_hint("upgrade mergeline"));
            }
            [[Value::Int64(_), Value::String(settings), Value::Int64(commits)]] => {
                let state = |(settings, commits)| State { settings, commits };
                serde_json::from_str(settings).ok().zip(u64::try_from(*commits).ok()).map(state)
            }
            _ => None,
        };
        state.map(Some).ok_or_else(|| {
            Error::refused(format!("{name} is not a Mergeline state table with one row")).with_hint(
                "restore it if it was edited, or choose another target name if it is someone else's",
            )
        })
    }

    /// The newest run for which `predicate` holds.
    pub(super) async fn newest_run(
        &self,
        sink: &mut dyn Sink,
        predicate: Option<Expr>,
    ) -> Result<Option<RunRecord>> {
        let columns = [Column::new(NUMBER, Int64), Column::new(DIGEST, Text), Column::new(LAYOUT, Text)];
        let query = predicate.into_iter().fold(Query::scan(&self.runs), Query::filter).select(&columns);
        let rows = fetch(sink, newest_first(query, Some(1))).await?;
        Ok(rows.first().map(|row| RunRecord {
            number: row[0].as_i64().unwrap_or(0).unsigned_abs(),
            digest: row[1].as_str().map(String::from),
            layout: row[2].as_str().map(String::from),
        }))
    }

    /// The digest with which each path was last loaded.
    pub(super) async fn loaded_files(&self, sink: &mut dyn Sink) -> Result<BTreeMap<String, String>> {
        let rows = fetch(sink, newest_first(Query::scan(&self.files), None)).await?;
        Ok(rows.iter().rev().map(|row| (row[1].to_string(), row[2].to_string())).collect())
    }

    pub(super) fn history(&self, limit: Option<u64>) -> Read {
        let shown =
            self.runs.columns.iter().filter(|column| ![DIGEST, LAYOUT].contains(&column.name.as_str()));
        newest_first(Query::scan(&self.runs).select(&shown.cloned().collect::<Vec<_>>()), limit)
    }

    /// The runs that have committed since the one numbered `seen`.
    pub(super) fn runs_after(&self, seen: u64) -> Query {
        Query::scan(&self.runs).filter(col(NUMBER).above(lit(seen as i64)))
    }
}

/// Inserts a row into a ledger table for each of `rows`, with this commit's number and time.
/// Columns that `values` does not name are NULL.
pub(super) fn record(table: &Table, rows: Query, values: &[(&str, Expr)]) -> Write {
    let value = |name: &str| match name {
        NUMBER => Expr::CommitNumber,
        COMMITTED_AT => Expr::CommitTime,
        _ => values
            .iter()
            .find(|(given, _)| *given == name)
            .map_or(lit(Value::Null), |(_, value)| value.clone()),
    };
    Write::Insert(
        table.clone(),
        rows.project(table.columns.iter().map(|column| (column.clone(), value(&column.name)))),
    )
}

fn newest_first(query: Query, limit: Option<u64>) -> Read {
    Read { query, order: vec![SortKey::descending(NUMBER)], limit }
}

pub(super) async fn fetch(sink: &mut dyn Sink, read: impl Into<Read>) -> Result<Vec<Row>> {
    sink.read(&read.into()).await?.collect().await
}
