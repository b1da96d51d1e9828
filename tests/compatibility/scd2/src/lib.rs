//! Type 2 history: the table keeps every version of a row, with the interval in which it held.
//!
//! A change takes effect at its `changed_at`. It closes the key's open version and, unless it is a
//! delete, opens another. A change that alters nothing adds no version. History is never rewritten: a
//! change that is no later than the last one applied to its key is ignored, so a rerun changes nothing.

use mergeline_core::{
    Batch, Intake, Result, Strategy, StrategyPlugin, Target,
    data::{Column, ColumnType},
    helper_name, inventory,
    plan::{
        DELETED, Expr, JoinKind, Layout, Merge, Plan, Query, ROW, SortKey, Table, Tally, WindowFunction,
        Write, col, lit, other,
    },
    spec::TargetSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;

inventory::submit! {
    StrategyPlugin::new::<Scd2>(
        "scd2",
        "Keeps every version of a row, with the interval in which it held",
        "{type: scd2, changed_at: updated_at, delete_column: deleted}",
    )
}

const VALID_FROM: &str = "valid_from";
const VALID_TO: &str = "valid_to";
const IS_CURRENT: &str = "is_current";
/// Marks, among a key's events, the version that the table already has.
const IS_STORED: &str = "_ml_is_stored";

#[derive(Deserialize, JsonSchema)]
struct Scd2 {
    /// The column that says when a change took effect.
    changed_at: String,
    /// The bool column that marks a row as a delete, which closes the key's open version.
    #[serde(default)]
    delete_column: Option<String>,
    /// Columns whose change alone adds no version.
    #[serde(default)]
    ignore: Vec<String>,
}

impl Strategy for Scd2 {
    fn intake(&self, target: &TargetSpec) -> Result<Intake> {
        let mut intake = Intake::new(&target.table);
        intake.keyed = true;
        intake.order_by = Some(self.changed_at.clone());
        intake.delete_column = self.delete_column.clone();
        intake.own_columns = [VALID_FROM, VALID_TO, IS_CURRENT].map(String::from).into();
        Ok(intake)
    }

    fn layout(&self, target: &Target) -> Result<Layout> {
        let history = History::new(self, target)?;
        Ok(Layout::new([history.versions, history.seen]))
    }

    fn load(&self, target: &Target, batch: &Batch) -> Result<Plan> {
        let history = History::new(self, target)?;
        let changes = history.new_changes(batch);
        let versions = history.intervals(history.real_events(&changes));
        let newest = changes.latest(&target.key, std::slice::from_ref(&history.time.name));
        Ok(Plan::default()
            .write(Write::Merge(history.versions, Merge::new(versions)), Tally::Rows)
            .write(Write::Merge(history.seen, Merge::new(newest)), Tally::Nothing))
    }
}

/// The strategy's tables and columns, for one target.
struct History<'a> {
    target: &'a Target,
    time: &'a Column,
    /// The columns whose change makes a new version.
    tracked: Vec<&'a Column>,
    versions: Table,
    /// When each key last had a change, even one that left no trace among the versions.
    seen: Table,
}

impl<'a> History<'a> {
    fn new(options: &Scd2, target: &'a Target) -> Result<Self> {
        let time = target.column(&options.changed_at)?;
        let ignored = options.ignore.iter().map(|name| target.column(name)).collect::<Result<Vec<_>>>()?;
        let (key, values): (Vec<_>, Vec<_>) =
            target.columns.iter().partition(|c| target.key.contains(&c.name));
        let tracked =
            values.into_iter().filter(|column| *column != time && !ignored.contains(column)).collect();

        let interval = [time.renamed(VALID_FROM), time.renamed(VALID_TO), flag(IS_CURRENT)];
        let version_key = [&target.key[..], &[VALID_FROM.into()]].concat();
        let versions = target.table(&target.name).with_columns(interval).unique_by(&version_key);
        let seen =
            Table::new(helper_name(&target.name, "seen"), key.into_iter().chain([time]).cloned().collect());
        Ok(Self { target, time, tracked, versions, seen: seen.unique_by(&target.key) })
    }

    /// The batch's changes that are later than all earlier batches': one for each key and instant.
    fn new_changes(&self, batch: &Batch) -> Query {
        let (key, time) = (&self.target.key, &self.time.name);
        let instant = [&key[..], std::slice::from_ref(time)].concat();
        let is_covered = other(time).at_least(col(time));
        batch.rows.clone().latest(&instant, &[ROW.into()]).join(
            JoinKind::Anti,
            Query::scan(&self.seen),
            key,
            Some(is_covered),
        )
    }

    /// The open versions of the changed keys, and those of the `changes` that alter something.
    fn real_events(&self, changes: &Query) -> Query {
        let open = Query::scan(&self.versions).join(JoinKind::Semi, changes.clone(), &self.target.key, None);
        let open =
            open.filter(col(IS_CURRENT)).with(flag(DELETED), lit(false)).with(flag(IS_STORED), lit(true));
        let columns = [&self.target.columns[..], &[flag(DELETED), flag(IS_STORED)]].concat();
        let events = changes.clone().with(flag(IS_STORED), lit(false)).select(&columns).union(open);

        let deleted = flag(DELETED);
        let compared: Vec<&Column> = [&deleted].into_iter().chain(self.tracked.iter().copied()).collect();
        let before = |at: usize| format!("_ml_before_{at}");
        let previous = compared
            .iter()
            .enumerate()
            .map(|(at, c)| (c.renamed(before(at)), WindowFunction::Previous(c.name.clone())));
        let differs = Expr::Any(
            compared.iter().enumerate().map(|(at, c)| col(&c.name).differs_from(col(before(at)))).collect(),
        );
        // Any event differs from none before it. A delete that follows a delete is nothing new.
        let was_deleted = col(before(0)).then_else(lit(true), lit(false));
        let is_real = differs.and(!(col(DELETED).and(was_deleted)));
        events.window(&self.target.key, self.by_time(), previous).filter(is_real).select(&columns)
    }

    /// The versions to write: each event that is no delete holds until the next.
    fn intervals(&self, events: Query) -> Query {
        let until = (self.time.renamed(VALID_TO), WindowFunction::Next(self.time.name.clone()));
        let is_untouched = col(IS_STORED).and(col(VALID_TO).is_null());
        (events.window(&self.target.key, self.by_time(), [until]))
            .filter((!col(DELETED)).and(!is_untouched))
            .with(self.time.renamed(VALID_FROM), col(&self.time.name))
            .with(flag(IS_CURRENT), col(VALID_TO).is_null())
    }

    fn by_time(&self) -> Vec<SortKey> {
        vec![SortKey::ascending(&self.time.name)]
    }
}

fn flag(name: &str) -> Column {
    Column::new(name, ColumnType::Bool)
}
