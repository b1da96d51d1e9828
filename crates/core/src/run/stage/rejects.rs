//! Bad rows: they fail the batch or, under `on_bad_row: quarantine`, go to `__rejects` in its commit.
//!
//! They share the batch's staging table, so that one stream carries both. A row there has either the
//! target's columns or the [`COLUMNS`] of a reject.

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::SchemaRef;

use crate::{
    Error, Result,
    data::{Column, ColumnType, Row, Value, record_batch},
    plan::{Expr, Query, Table, Write, col},
    run::ledger::record,
    source::BadRow,
    spec::{OnBadRow, SourceSpec},
};

/// Each of these fills the rejects table's column of its name without the prefix.
pub(super) const COLUMNS: [(&str, ColumnType); 4] = [
    ("_ml_file", ColumnType::String),
    ("_ml_line", ColumnType::Int64),
    ("_ml_reason", ColumnType::String),
    ("_ml_record", ColumnType::String),
];

/// How many bad rows a batch may have.
#[derive(Clone, Copy)]
pub(super) enum Tolerance {
    None,
    Quarantine { most: u64 },
}

impl Tolerance {
    pub(super) fn of(source: &SourceSpec) -> Self {
        match source.on_bad_row {
            OnBadRow::Fail => Self::None,
            OnBadRow::Quarantine => Self::Quarantine { most: source.max_bad_rows.unwrap_or(u64::MAX) },
        }
    }

    pub(super) fn quarantines(self) -> bool {
        matches!(self, Self::Quarantine { .. })
    }

    /// Refuses the batch if `bad`, from `file`, are too many after `earlier` others.
    pub(super) fn check(self, file: &str, earlier: u64, bad: &[BadRow]) -> Result<()> {
        let room = if let Self::Quarantine { most } = self { most - earlier } else { 0 };
        let Some(BadRow { record, reason, hint, .. }) =
            usize::try_from(room).ok().and_then(|room| bad.get(room))
        else {
            return Ok(());
        };
        let error = Error::refused(reason).at(format!("{file}:{}", record.line));
        Err(match self {
            Self::None => {
                error.with_hint(hint.as_deref().unwrap_or("mend the row, or set `on_bad_row: quarantine`"))
            }
            Self::Quarantine { most } => {
                let error = hint.iter().fold(error, Error::with_hint);
                error.at(format!("more than {most} bad rows (`max_bad_rows`); the first too many is at"))
            }
        })
    }
}

/// The `bad` rows of `file` in the staging table's `schema`, which ends in [`COLUMNS`].
pub(super) fn staged_form(file: &str, bad: &[BadRow], schema: &SchemaRef) -> Result<RecordBatch> {
    let rows = bad.iter().map(|BadRow { record, reason, .. }| {
        vec![storable(file), Value::Int64(record.line as i64), storable(reason), storable(&record.raw)]
    });
    let details =
        record_batch(&COLUMNS.map(|(name, ty)| Column::new(name, ty)), &rows.collect::<Vec<Row>>())?;
    let others = &schema.fields()[..schema.fields().len() - COLUMNS.len()];
    let nulls = others.iter().map(|field| new_null_array(field.data_type(), bad.len()));
    RecordBatch::try_new(schema.clone(), nulls.chain(details.columns().iter().cloned()).collect())
        .map_err(Error::from_cause)
}

/// Not every sink can store a NUL, and a reject must never be the reason that a batch fails.
fn storable(text: &str) -> Value {
    Value::String(text.replace('\0', "\u{2400}"))
}

/// Whether a row of the staging table is no reject.
pub(super) fn is_accepted() -> Expr {
    col(COLUMNS[0].0).is_null()
}

/// Copies the rejects among the `staged` rows to the ledger's `table`.
pub(super) fn quarantine(staged: &Query, table: &Table) -> Write {
    let details = COLUMNS.map(|(name, _)| (name.trim_start_matches("_ml_"), col(name)));
    record(table, staged.clone().filter(!is_accepted()), &details)
}
