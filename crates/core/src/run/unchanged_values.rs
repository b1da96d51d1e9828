//! Values that a source leaves out because they have not changed, as a database's log does with long ones.
//!
//! Each is filled in from the key's change before it, in the batch or else as stored. The strategy then sees
//! whole rows, in which NULL means NULL, and needs to know nothing of this.

use super::stage::{Staged, unchanged_flag};
use crate::{
    Batch, Result, Target,
    data::{Column, ColumnType, find_column},
    error::listed,
    plan::{
        Aggregate, Check, DELETED, Expr, JoinKind, Preview, Query, ROW, SortKey, WindowFunction, col, lit,
    },
    spec::Pipeline,
};

/// Stored rows come before the batch's rows of the same version, which count from 0.
const STORED_ROW: i64 = -1;
/// A row's number among the changes of its key, from 1.
const PLACE: &str = "_ml_place";
/// The [`PLACE`] of the key's last delete so far, or 0.
const LAST_DELETE: &str = "_ml_last_delete";
const SEND_ALL: &str =
    "have the source send every value, as PostgreSQL does for a table with `REPLICA IDENTITY FULL`";

/// A column that some rows leave unchanged.
struct Gappy {
    column: Column,
    /// Whether a row does.
    flag: Column,
    /// The [`PLACE`] of the key's last row so far that has a value, or 0.
    last_value: Column,
    /// Whether the batch adds the column, so that a stored row's NULL is not its value.
    is_new: bool,
}

/// `batch` with its unchanged values filled in, and the checks that none which gets stored is left open.
pub(super) fn filled(
    pipeline: &Pipeline,
    target: &Target,
    old_columns: &[Column],
    staged: &Staged,
    batch: Batch,
) -> Result<(Batch, Vec<Check>)> {
    let gappy: Vec<Gappy> =
        staged.facts.unchanged.iter().map(|&at| Gappy::new(&target.columns[at], at, old_columns)).collect();
    if gappy.is_empty() {
        return Ok((batch, Vec::new()));
    }
    let names = listed(gappy.iter().map(|gappy| &gappy.column.name));
    let Some(preview) = pipeline.strategy().load(target, &batch)?.preview.filter(|_| !target.key.is_empty())
    else {
        let problem = format!(
            "{} cannot look up the values of {names} that rows leave unchanged",
            pipeline.strategy_name()
        );
        let rows =
            staged.rows.clone().filter(Expr::Any(gappy.iter().map(|gappy| col(&gappy.flag.name)).collect()));
        return Ok((batch, vec![Check::new(problem, SEND_ALL, rows.select(&target.columns))]));
    };
    let changes = with_stored(target, staged.rows.clone(), &preview, &gappy);
    let rows = fill(target, changes, &gappy).filter(col(ROW).above(lit(STORED_ROW)));

    let problem = format!("rows leave {names} unchanged, but no earlier value of their key is known");
    let check = Check::new(
        problem,
        format!(
            "load the key's earlier changes first, or start over with --full-refresh; for later changes, {SEND_ALL}"
        ),
        left_open(target, rows.clone(), preview, &gappy),
    );
    Ok((Batch { rows: rows.select(batch.rows.columns()).shared(), ..batch }, vec![check]))
}

/// The warning for a batch that has both gaps and bad rows, since a gap may stand for a bad row's value.
pub(super) fn may_be_stale(target: &Target, staged: &Staged) -> Option<String> {
    let names = listed(staged.facts.unchanged.iter().map(|&at| &target.columns[at].name));
    (!names.is_empty() && staged.facts.rejected > 0).then(|| {
        format!("rows leave {names} unchanged; where the key's change before is a bad row, they keep a value older than that")
    })
}

fn order(target: &Target) -> Vec<String> {
    [target.version(), vec![ROW.into()]].concat()
}

fn identity(target: &Target) -> Vec<String> {
    [target.key.clone(), target.version()].concat()
}

/// The batch's `rows`, and those that are stored for their keys, of which only the needed columns are read.
fn with_stored(target: &Target, rows: Query, preview: &Preview, gappy: &[Gappy]) -> Query {
    let needed: Vec<String> =
        identity(target).into_iter().chain(gappy.iter().map(|gappy| gappy.column.name.clone())).collect();
    let stored = preview.history.as_ref().unwrap_or(&preview.outgoing).clone();
    let values = target.columns_among(&needed).into_iter().map(|column| (column.clone(), col(column.name)));
    let flags = gappy.iter().map(|gappy| (gappy.flag.clone(), lit(gappy.is_new)));
    let marks = [
        (Column::new(DELETED, ColumnType::Bool), lit(false)),
        (Column::new(ROW, ColumnType::Int64), lit(STORED_ROW)),
    ];
    let stored = stored.project(values.chain(flags).chain(marks)).select_or_null(rows.columns());
    rows.union(stored)
}

/// Gives each gap its key's last value. However many columns have gaps, it takes three steps in one order.
fn fill(target: &Target, changes: Query, gappy: &[Gappy]) -> Query {
    let by_age: Vec<SortKey> = order(target).into_iter().map(SortKey::ascending).collect();
    let number = |name| Column::new(name, ColumnType::Int64);
    let last_where = |test: Expr| WindowFunction::SoFar(Aggregate::Max(test.then_else(col(PLACE), lit(0))));
    let last_values =
        gappy.iter().map(|gappy| (gappy.last_value.clone(), last_where(!col(&gappy.flag.name))));
    changes
        .window(&target.key, by_age.clone(), [(number(PLACE), WindowFunction::RowNumber)])
        .window(
            &target.key,
            by_age.clone(),
            last_values.chain([(number(LAST_DELETE), last_where(col(DELETED)))]),
        )
        .window(&target.key, by_age, gappy.iter().map(|gappy| (gappy.column.clone(), gappy.carried())))
}

/// The `rows` that still have a gap, and would be stored. One that loses to a newer change does no harm.
fn left_open(target: &Target, rows: Query, preview: Preview, gappy: &[Gappy]) -> Query {
    let (identity, has_gap) = (identity(target), Expr::Any(gappy.iter().map(Gappy::is_open).collect()));
    let shown = target.columns_among(&identity);
    let (rows, stored) = match preview.past {
        Some(past) => (rows, past),
        None => (rows.latest(&target.key, &order(target)), preview.incoming),
    };
    let open = rows.filter(has_gap.and(!col(DELETED))).select(&shown);
    open.join(JoinKind::Semi, stored.select(&shown), &identity, None)
}

impl Gappy {
    fn new(column: &Column, at: usize, old_columns: &[Column]) -> Self {
        let last_value = Column::new(format!("_ml_last_value_{at}"), ColumnType::Int64);
        let is_new = find_column(old_columns, &column.name).is_none();
        Self { column: column.clone(), flag: unchanged_flag(at), last_value, is_new }
    }

    fn carried(&self) -> WindowFunction {
        let [column, gap, place] =
            [&self.column, &self.flag, &self.last_value].map(|column| column.name.clone());
        WindowFunction::Carried { column, gap, place }
    }

    /// Whether the row has a gap, and its key no value since it was last deleted.
    fn is_open(&self) -> Expr {
        col(LAST_DELETE).at_least(col(&self.last_value.name))
    }
}
