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
const SEND_ALL: &str =
    "have the source send every value, as PostgreSQL does for a table with `REPLICA IDENTITY FULL`";

/// A column that some rows leave unchanged.
struct Gappy {
    column: Column,
    /// Whether a row does.
    flag: Column,
    /// How many rows of the key have a value so far. A row with one and the gaps after it share this number.
    run: Column,
    /// Whether the row's run starts with a value, and not with a delete or with nothing.
    is_filled: Column,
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
    let numbers = gappy.iter().map(|gappy| (gappy.run.clone(), gappy.values_so_far()));
    let rows =
        changes.window(&target.key, order(target).into_iter().map(SortKey::ascending).collect(), numbers);
    let rows = gappy
        .iter()
        .fold(rows, |rows, gappy| gappy.fill(target, rows))
        .filter(col(ROW).above(lit(STORED_ROW)));

    let problem = format!("rows leave {names} unchanged, but no earlier value of their key is known");
    let check = Check::new(
        problem,
        format!("load the key's earlier changes first, or {SEND_ALL}"),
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
    let stored =
        preview.history.as_ref().unwrap_or(&preview.outgoing).clone().select(&target.columns_among(&needed));
    let stored =
        gappy.iter().fold(stored, |stored, gappy| stored.with(gappy.flag.clone(), lit(gappy.is_new)));
    let stored = stored.with(Column::new(DELETED, ColumnType::Bool), lit(false));
    let stored =
        stored.with(Column::new(ROW, ColumnType::Int64), lit(STORED_ROW)).select_or_null(rows.columns());
    rows.union(stored)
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
        let [run, is_filled] =
            ["run", "filled"].map(|what| Column::new(format!("_ml_{what}_{at}"), ColumnType::Int64));
        let is_new = find_column(old_columns, &column.name).is_none();
        Self { column: column.clone(), flag: unchanged_flag(at), run, is_filled, is_new }
    }

    fn values_so_far(&self) -> WindowFunction {
        WindowFunction::SoFar(Aggregate::Sum(col(&self.flag.name).then_else(lit(0), lit(1))))
    }

    /// Gives each row the value that its run starts with. The gaps are NULL, so no other can be in it.
    fn fill(&self, target: &Target, rows: Query) -> Query {
        let has_value = col(&self.flag.name).or(col(DELETED)).then_else(lit(0), lit(1));
        let functions = [
            (self.column.clone(), WindowFunction::FirstPresent(self.column.name.clone())),
            (self.is_filled.clone(), WindowFunction::Whole(Aggregate::Max(has_value))),
        ];
        rows.window(
            &[target.key.clone(), vec![self.run.name.clone()]].concat(),
            vec![SortKey::ascending(ROW)],
            functions,
        )
    }

    fn is_open(&self) -> Expr {
        col(&self.is_filled.name).equals(lit(0))
    }
}
