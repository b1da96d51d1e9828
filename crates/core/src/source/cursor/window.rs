//! What one run reads by a cursor, and the start that it leaves for the next.

use chrono::Utc;

use super::{
    hold::{Hold, late_commit_warning},
    mark::{Mark, Waiting},
    order::{at_moment, greater, lesser, minus},
};
use crate::{
    data::{Column, Value, same_name},
    error::quoted,
    source::{config::SourceContext, mapping::Mapping},
    spec::Lookback,
};

/// A run with no new row still commits if that spares later ones from reading this many again.
const WORTH_A_COMMIT: usize = 100;

/// Reading this many again deserves a word.
const MANY_ROWS: u64 = 50_000;

/// How far the start may move.
enum Limit {
    None,
    Upto(Value),
    NotAtAll,
}

/// A cursor whose column is known.
pub struct Window {
    context: SourceContext,
    table: Option<String>,
    column: Column,
    start: Option<Value>,
    last: Option<Mark>,
    limit: Limit,
    waiting: Option<Waiting>,
    now: Option<Value>,
}

/// What a run found in its window.
#[derive(Debug, Default)]
pub struct Reading {
    /// The greatest value that is not after [`Window::now`].
    pub greatest: Option<Value>,
    /// The rows that the last run had not read.
    pub new_rows: u64,
    /// The rows that it had.
    pub known_rows: u64,
    /// The rows that have no value.
    pub null_rows: u64,
    /// How many rows the next run will read again.
    pub overlap: usize,
    /// The columns of which the overlap's hashes are made.
    pub columns: Vec<String>,
}

impl Window {
    pub(super) fn new(
        context: SourceContext,
        table: Option<String>,
        column: Column,
        start: Option<Value>,
        last: Option<Mark>,
        hold: Option<Hold>,
    ) -> Self {
        let unset = late_commit_warning(hold.as_ref()).filter(|_| context.spec.lookback.is_none());
        unset
            .into_iter()
            .chain(hold.as_ref().and_then(Hold::delay_warning))
            .for_each(|text| context.warn(text));
        let now = hold.as_ref().map_or_else(|| Utc::now().timestamp_micros(), |hold| hold.activity.now);
        let (limit, waiting) = match &hold {
            None => (Limit::None, None),
            Some(hold) => {
                let (settled, waiting) =
                    hold.settled(last.as_ref().and_then(|last| last.waiting.clone()), &column.ty);
                // A first run has no start to stay at, and would have the next one read the whole source again.
                let settled = settled.or_else(|| hold.before_oldest(&column.ty).filter(|_| start.is_none()));
                (settled.map_or(Limit::NotAtAll, Limit::Upto), waiting)
            }
        };
        Self { now: at_moment(now, &column.ty), context, table, column, start, last, limit, waiting }
    }

    /// The cursor's column, with the type in which its values are compared.
    pub fn column(&self) -> &Column {
        &self.column
    }

    /// The least value to read, unless all rows are.
    pub fn start(&self) -> Option<&Value> {
        self.start.as_ref()
    }

    /// The present, if the cursor is a time. A later value must not move the start, or the rows of the time
    /// between would be lost.
    pub fn now(&self) -> Option<&Value> {
        self.now.as_ref()
    }

    /// The next run's start. It never moves back, since the rows below this one's have left the overlap.
    pub fn next_start(&self, greatest: Option<&Value>) -> Option<Value> {
        let lookback = self.context.spec.lookback.unwrap_or(Lookback::Zero);
        let reached = greatest.and_then(|greatest| minus(greatest, lookback, &self.column.ty));
        let allowed = match &self.limit {
            Limit::None => reached,
            Limit::Upto(limit) => reached.map(|reached| lesser(reached, limit.clone())),
            Limit::NotAtAll => None,
        };
        self.start.clone().into_iter().chain(allowed).reduce(greater)
    }

    /// The places among the source's `columns` of those that tell one row from another. That is all of them, unless
    /// rows are appended and have a key: a row that has changed in its other columns must then not come twice.
    pub fn identifying(&self, columns: &[String]) -> Vec<usize> {
        let (mapping, key) = (Mapping::of(&self.context.spec), &self.context.unused_key);
        let in_key = (0..columns.len()).filter(|&at| {
            mapping.name_of(&columns[at]).is_some_and(|name| key.iter().any(|key| same_name(key, &name)))
        });
        let mut places: Vec<usize> = in_key.collect();
        if key.is_empty() || places.len() < key.len() {
            return (0..columns.len()).collect();
        }
        places.extend(
            columns.iter().position(|name| *name == self.column.name).filter(|at| !places.contains(at)),
        );
        places
    }

    /// The places among the source's `columns` of those from which the last run made its hashes. `None` if it
    /// left none, or if one of those columns is gone.
    pub fn hashed_before(&self, columns: &[String]) -> Option<Vec<usize>> {
        let last = self.last.as_ref().filter(|last| last.overlap > 0)?;
        let places = last.columns.iter().map(|old| columns.iter().position(|name| same_name(name, old)));
        places.collect()
    }

    /// The checkpoint that follows `reading`, unless nothing is worth a commit.
    pub fn finish(self, reading: Reading, source_columns: &[String]) -> Option<String> {
        let warnings =
            [self.of_nulls(&reading), of_size(&reading), self.of_missing_rows(&reading, source_columns)];
        warnings.into_iter().flatten().for_each(|warning| self.context.warn(warning));
        let has_shrunk =
            self.last.as_ref().is_some_and(|last| reading.overlap + WORTH_A_COMMIT <= last.overlap);
        if reading.new_rows == 0 && !has_shrunk && !self.context.starts_over {
            return None;
        }
        let mark = Mark {
            start: self.next_start(reading.greatest.as_ref()).map(|start| start.to_string()),
            table: self.table,
            cursor: self.column.name,
            ty: self.column.ty.to_string(),
            waiting: self.waiting,
            columns: reading.columns,
            overlap: reading.overlap,
        };
        Some(serde_json::json!(mark).to_string())
    }

    fn of_nulls(&self, &Reading { null_rows, .. }: &Reading) -> Option<String> {
        let (name, ty) = (quoted(&self.column.name), &self.column.ty);
        (null_rows > 0).then(|| {
            format!("{null_rows} row(s) have no {ty} in the cursor {name}; they are loaded, but every run reads them again")
        })
    }

    /// Says what may follow from rows of the last overlap that were not found again.
    fn of_missing_rows(&self, reading: &Reading, source_columns: &[String]) -> Option<String> {
        let last = self.last.as_ref()?;
        let missing = (last.overlap as u64).checked_sub(reading.known_rows).filter(|missing| *missing > 0)?;
        let is_appended_whole = self.context.key.is_empty() && self.context.unused_key.is_empty();
        let cause = match self.hashed_before(source_columns) {
            _ if reading.greatest.is_none() && self.now.is_none() => {
                return Some(format!(
                    "the source has no row from {} on; if its values have started again, run with --full-refresh",
                    quoted(self.start.as_ref()?.to_string())
                ));
            }
            None => "the source has lost a column",
            Some(_) if self.context.overlap.len() < last.overlap => "the record of them is incomplete",
            Some(_) if is_appended_whole && reading.new_rows > 0 => {
                "they are no longer as they were; with `target.primary_key`, a row is known by that"
            }
            Some(_) => return None,
        };
        Some(format!("up to {missing} row(s) of the last run may be loaded again, because {cause}"))
    }
}

fn of_size(reading: &Reading) -> Option<String> {
    (reading.known_rows.saturating_sub(reading.null_rows) >= MANY_ROWS && reading.overlap as u64 >= MANY_ROWS)
        .then(|| {
            format!(
                "{} rows were read again, since they tie with the cursor's greatest value or lie close to it",
                reading.known_rows
            )
        })
}
