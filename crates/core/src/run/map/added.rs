//! The columns under `add`. They are given to a batch after its identity is known, and so are no part of that.

use chrono_tz::Tz;

use crate::{
    Batch, Error, Result,
    data::{Column, ColumnType, Value, find_column, same_name},
    error::quoted,
    plan::{Expr, Query, col, lit},
    run::{context::Run, ledger::Ledger},
    source::FoundColumn,
    spec::{Added, Meta, Pipeline},
};

/// What `add` gives the rows of one attempt.
#[derive(Clone)]
pub(in crate::run) struct Additions {
    columns: Vec<(String, Added)>,
    zone: Tz,
    time: Value,
    /// The number that the commit gets unless a rival comes first. Checks see it, and writes the true one.
    likely_commit: i64,
}

impl Additions {
    pub(in crate::run) fn new(run: &Run<'_>, ledger: &Ledger) -> Self {
        Self {
            columns: run.pipeline.source.add.clone(),
            zone: run.pipeline.source.timezone.unwrap_or(Tz::UTC),
            time: Value::Timestamp(run.start_time.timestamp_micros()),
            likely_commit: ledger.commits() as i64 + 1,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|(own, _)| same_name(own, name))
    }

    /// Puts the columns after those that were `found` in the batch, if it has any.
    pub(in crate::run) fn append_to(&self, found: &mut Vec<FoundColumn>) -> Result<()> {
        if found.is_empty() {
            return Ok(());
        }
        for (name, added) in &self.columns {
            if found.iter().any(|column| same_name(&column.name, name)) {
                return Err(Error::refused(format!(
                    "`add` names {}, which the batch has already",
                    quoted(name)
                ))
                .with_hint("choose another name, or put the batch's column under `rename` or `exclude`"));
            }
            found.push(FoundColumn::new(name, Some(added.ty())));
        }
        Ok(())
    }

    /// The value of `column` in the rows of `file`, if it is one of these.
    pub(super) fn value(&self, column: &Column, file: &str) -> Option<Result<Value>> {
        let (_, added) = self.columns.iter().find(|(name, _)| same_name(name, &column.name))?;
        let text = match added {
            Added::Constant(text, _) => text.clone(),
            Added::Meta(Meta::File) => file.to_owned(),
            Added::Meta(Meta::Time) => self.time.to_string(),
            Added::Meta(Meta::Commit) => self.likely_commit.to_string(),
        };
        Some(
            Value::parse_in(&text, &column.ty, self.zone).ok_or_else(|| misfit(column, &quoted(text), added)),
        )
    }

    /// `rows`, which are called `name`, with the columns. Each has the type that is `known` for it, if any.
    pub(in crate::run) fn add_to(&self, mut rows: Query, name: &str, known: &[Column]) -> Result<Query> {
        for (new, added) in &self.columns {
            let ty = find_column(known, new).map(|known| known.ty.clone()).filter(ColumnType::is_comparable);
            let column = Column::new(new, ty.unwrap_or_else(|| added.ty()));
            let value = self.value(&column, name).transpose()?;
            rows = rows.with(column, lit(value));
        }
        Ok(rows)
    }
}

fn misfit(Column { name, ty, .. }: &Column, value: &str, added: &Added) -> Error {
    Error::refused(format!("column {} is {ty}, but `add` gives it {value}", quoted(name))).with_hint(format!(
        "give it a value of that type, or add this one to a column of type {}",
        added.ty()
    ))
}

/// `batch` as its writes must see it, if it has a column for the commit's number.
pub(in crate::run) fn with_commit_number(pipeline: &Pipeline, batch: &Batch) -> Result<Option<Batch>> {
    let mut rows = None;
    for column in
        pipeline.source.added_as(Meta::Commit).filter_map(|name| find_column(batch.rows.columns(), name))
    {
        if column.ty != ColumnType::Int64 {
            return Err(misfit(column, "the commit's number", &Added::Meta(Meta::Commit)));
        }
        rows = Some(rows.unwrap_or_else(|| batch.rows.clone()).with(column.clone(), Expr::CommitNumber));
    }
    Ok(rows.map(|rows| Batch { rows, ..batch.clone() }))
}

/// For each of `columns` that `add` gives a constant, the test that a row has it. Where pipelines share a table,
/// that is how their rows are told apart.
pub(in crate::run) fn own_rows(pipeline: &Pipeline, columns: &[Column]) -> Vec<Expr> {
    let tests = pipeline.source.add.iter().filter_map(|(name, added)| {
        let Added::Constant(text, _) = added else { return None };
        let column = find_column(columns, name).filter(|column| column.ty.is_comparable())?;
        let value = Value::parse_in(text, &column.ty, pipeline.source.timezone.unwrap_or(Tz::UTC))?;
        Some(col(&column.name).equals(lit(value)))
    });
    tests.collect()
}
