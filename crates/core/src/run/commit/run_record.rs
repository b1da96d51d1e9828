//! A commit's row in `__runs`.

use super::remembered::Remembered;
use crate::{
    data::Value,
    plan::{Expr, Measure, Query, Write, lit},
    run::{
        context::Run,
        ledger::{Author, Ledger, Ownership, column, record, stored_checkpoint},
        report::Report,
        target::Destination,
    },
    sink::{Abilities, Action},
};

pub(super) fn run_record(
    run: &Run<'_>,
    abilities: Abilities,
    ledger: &Ledger,
    destination: Option<&Destination>,
    remembered: &Remembered<'_>,
    report: &Report,
) -> Write {
    let checkpoint = remembered
        .checkpoint
        .map(|value| stored_checkpoint(run.pipeline, value, remembered.overlap.is_some()));
    let mut cells = vec![
        (column::ACTION, lit(if report.action == Action::Load { "load" } else { "compact" })),
        (column::BATCH_ID, lit(remembered.batch_id)),
        (column::SOURCE, lit(remembered.source)),
        (column::ROWS_READ, lit(report.rows_read as i64)),
        (column::ROWS_REJECTED, lit(report.rows_rejected as i64)),
        (column::PARTITIONS, lit(report.partitions.len() as i64)),
        (column::RUN_ID, lit(run.id.as_str())),
        (column::DIGEST, lit(remembered.digest)),
        (column::LAYOUT, lit(destination.map(|destination| destination.layout.digest()).as_deref())),
        (column::INHERITS, lit(remembered.ownership.and_then(Ownership::inherits).as_deref())),
        (column::CHECKPOINT, lit(checkpoint.as_deref())),
    ];
    cells.extend(Author::of(run.pipeline).cells());
    cells.extend(figures(run, abilities));
    record(&ledger.tables.runs, Query::unit(), &cells)
}

/// What the commit did and cost. If the sink cannot tell, all that is known is the time until now.
fn figures(run: &Run<'_>, abilities: Abilities) -> Vec<(&'static str, Expr)> {
    if !abilities.measures {
        return vec![(column::SECONDS, lit(Value::Float64(run.seconds())))];
    }
    vec![
        (column::ROWS_WRITTEN, Expr::Measure(Measure::RowsWritten)),
        (column::ROWS_DELETED, Expr::Measure(Measure::RowsDeleted)),
        (column::SECONDS, Expr::Measure(Measure::Seconds)),
        (column::BYTES_BILLED, Expr::Measure(Measure::BytesBilled)),
    ]
}
