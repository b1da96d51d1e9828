//! Runs checks before a commit: the strategy's, adoption's and the user's.

use std::collections::BTreeMap;

use super::{census::census, columns::named, drift::Drift, ledger::fetch, migrate, stored::Stored};
use crate::{
    Batch, Error, Result, Target,
    data::{Column, ColumnType, Value},
    error::{listed, quoted},
    partition::Partition,
    plan::{Aggregate, Check, DELETED, Expr, JoinKind, Node, Partitioning, Preview, Query, Table, col, lit},
    sink::{Read, Sink},
    spec::Pipeline,
};

const EXAMPLES: u64 = 5;
const HINT: &str = "nothing was written; mend the batch, or change `checks`";

pub(super) struct Checker<'a> {
    sink: &'a mut dyn Sink,
    stored: &'a Stored,
    /// Whether the batch was not staged, so that checks which need it are passed over.
    only_plans: bool,
    /// Whether a result depended on stored rows, which a rival commit could change.
    pub read_tables: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn new(sink: &'a mut dyn Sink, stored: &'a Stored, only_plans: bool) -> Self {
        Self { sink, stored, only_plans, read_tables: false }
    }

    pub(super) async fn run(&mut self, check: &Check) -> Result<()> {
        if self.only_plans && check.violations.reads(&|node| matches!(node, Node::Staged(_))) {
            return Ok(());
        }
        let read = Read { limit: Some(EXAMPLES), ..self.before_ddl(&check.violations).into() };
        let rows = fetch(self.sink, read).await?;
        let examples: String =
            rows.iter().map(|row| format!("\n  {}", example(check.violations.columns(), row))).collect();
        if rows.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("{}, such as:{examples}", check.problem)).with_hint(&check.hint))
    }

    /// `query` over the tables as they are, before this commit creates them or adds columns.
    fn before_ddl(&mut self, query: &Query) -> Query {
        self.read_tables |= query.reads(&|node| matches!(node, Node::Scan(_)));
        query.map_scans(&|table| match self.stored.catalog.get(&table.name) {
            None => Query::empty(&table.columns),
            Some(found) => {
                let exists = |column: &Column| {
                    found.columns.is_empty() || found.columns.iter().any(|c| c.name == column.name)
                };
                let columns: Vec<Column> =
                    table.columns.iter().filter(|column| exists(column)).cloned().collect();
                if columns.len() == table.columns.len() {
                    return Query::scan(table);
                }
                let partitioning = table.partitioning.clone().filter(|by| exists(&by.column));
                Query::scan(&Table { columns, partitioning, ..table.clone() }).select_or_null(&table.columns)
            }
        })
    }

    /// Checks that the tables and views which exist can become the layout.
    pub(super) async fn run_for_layout(&mut self, drift: &Drift<'_>) -> Result<()> {
        let Drift { stored, layout, target, .. } = drift;
        for check in [migrate::adoption_checks(stored, layout, target), drift.checks()].concat() {
            self.run(&check).await?;
        }
        // No range of ISO dates would ever reach a text in another form, and counting fails on one.
        for table in layout.tables.iter().filter(|_| stored.layout_digest().is_none()) {
            if let Some(by) = table.partitioning.as_ref().filter(|by| by.column.ty == ColumnType::String) {
                self.count(&Query::scan(table), Some(by))
                    .await
                    .map_err(|error| error.at(quoted(&table.name)))?;
            }
        }
        Ok(())
    }

    /// Runs the pipeline's `checks:`.
    pub(super) async fn run_users(
        &mut self,
        pipeline: &Pipeline,
        target: &Target,
        batch: &Batch,
        preview: Option<&Preview>,
    ) -> Result<()> {
        let preview = preview.cloned().unwrap_or_else(|| Preview {
            kept: Query::empty(&target.columns),
            outgoing: Query::empty(&target.columns),
            incoming: batch.rows.clone().filter(!col(DELETED)).select(&target.columns),
        });
        for check in row_checks(pipeline, target, &preview)? {
            self.run(&check).await?;
        }
        match pipeline.checks.max_removed_share {
            Some(share) if !self.only_plans => self.removed_share(target, &preview, share).await,
            _ => Ok(()),
        }
    }

    async fn removed_share(&mut self, target: &Target, preview: &Preview, most: f64) -> Result<()> {
        let Preview { kept, outgoing, incoming } = preview.clone();
        let by = target.partitioning.as_ref().filter(|_| target.key.is_empty());
        let (before, lost) = if target.key.is_empty() {
            let (before, after) = (self.count(&outgoing, by).await?, self.count(&incoming, by).await?);
            let loss =
                |(at, rows): (&Partition, &u64)| (*at, rows.saturating_sub(*after.get(at).unwrap_or(&0)));
            let lost = before.iter().map(loss).collect();
            (before, lost)
        } else {
            let removed = outgoing.clone().join(JoinKind::Anti, incoming, &target.key, None);
            let lost = self.count(&removed, None).await?;
            // The whole table is only counted when something leaves it.
            if lost.values().all(|&rows| rows == 0) {
                return Ok(());
            }
            (self.count(&kept.union(outgoing), None).await?, lost)
        };
        let excesses = before.iter().filter_map(|(partition, &rows)| {
            let lost = *lost.get(partition).filter(|&&lost| lost as f64 / rows as f64 > most)?;
            let place = by.map_or("the table".into(), |by| format!("the partition {}", by.label(*partition)));
            Some(format!("\n  {place} would lose {lost} of {rows} rows"))
        });
        match excesses.take(EXAMPLES as usize).collect::<String>() {
            none if none.is_empty() => Ok(()),
            list => Err(Error::refused(format!("check `max_removed_share: {most}` failed:{list}"))
                .with_hint("nothing was written; if the export is whole, raise the limit in the pipeline and run it again")),
        }
    }

    async fn count(&mut self, rows: &Query, by: Option<&Partitioning>) -> Result<BTreeMap<Partition, u64>> {
        let (rows, mut counts) = (self.before_ddl(rows), BTreeMap::new());
        for group in census(self.sink, rows, by, Vec::new()).await? {
            *counts.entry(group.partitions[0]).or_default() += group.rows;
        }
        Ok(counts)
    }
}

pub(super) fn min_rows(pipeline: &Pipeline, rows: u64) -> Result<()> {
    match pipeline.checks.min_rows {
        least if rows >= least => Ok(()),
        least => {
            Err(Error::refused(format!("check `min_rows: {least}` failed: the batch has {rows}"))
                .with_hint(HINT))
        }
    }
}

fn row_checks(pipeline: &Pipeline, target: &Target, preview: &Preview) -> Result<Vec<Check>> {
    let (spec, incoming) = (&pipeline.checks, &preview.incoming);
    let column = |name: &String| named(&target.columns, "checks", name);
    let failed = |check: &str, names: &[String], violations| {
        Check::new(format!("check `{check}` failed for {}", listed(names)), HINT, violations)
    };
    // An example shows the offending value first, and then what finds its row.
    let rows_where = |column: &Column, is_wrong: Expr| {
        let others = target.columns.iter().filter(|other| other.name != column.name);
        let (key, rest): (Vec<_>, Vec<_>) = others.partition(|other| target.key.contains(&other.name));
        let shown: Vec<Column> = [column].into_iter().chain(key).chain(rest).take(6).cloned().collect();
        incoming.clone().filter(is_wrong).select(&shown)
    };
    let mut checks = Vec::new();
    for name in &spec.not_null {
        let column = column(name)?;
        checks.push(failed(
            "not_null",
            std::slice::from_ref(name),
            rows_where(column, col(&column.name).is_null()),
        ));
    }
    for (name, texts) in &spec.accepted_values {
        let column = column(name)?;
        let value = |text: &String| {
            Value::parse(text, &column.ty).filter(|_| column.ty.is_comparable()).ok_or_else(|| {
                Error::usage(format!(
                    "`accepted_values` of {}: {} is no {}",
                    quoted(name),
                    quoted(text),
                    column.ty
                ))
            })
        };
        let is_accepted =
            Expr::In(Box::new(col(&column.name)), texts.0.iter().map(value).collect::<Result<_>>()?);
        checks.push(failed("accepted_values", std::slice::from_ref(name), rows_where(column, !is_accepted)));
    }
    for names in &spec.unique {
        let columns = names.0.iter().map(|name| column(name).cloned()).collect::<Result<Vec<_>>>()?;
        let key: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
        let is_whole = Expr::All(key.iter().map(|name| !col(name).is_null()).collect());
        let arriving = incoming.clone().filter(is_whole).select(&columns);
        let rivals = preview.kept.clone().join(JoinKind::Semi, arriving.clone(), &key, None);
        checks.push(failed("unique", &names.0, duplicates(arriving.union(rivals), &columns)));
    }
    Ok(checks)
}

/// The values of `key` that `rows` has more than once, with how often.
pub(super) fn duplicates(rows: Query, key: &[Column]) -> Query {
    let count = Column::new("_ml_times", ColumnType::Int64);
    rows.aggregate(key, [(count.clone(), Aggregate::Count)]).filter(col(count.name).above(lit(1)))
}

/// A row for a message.
pub(super) fn example(columns: &[Column], row: &[Value]) -> String {
    let cells = columns.iter().zip(row).take(8).map(|(column, value)| {
        let name = column.name.trim_start_matches("_ml_").escape_debug();
        if let Value::String(text) = value {
            format!("{name}={}", quoted(text))
        } else {
            format!("{name}={value}")
        }
    });
    cells.collect::<Vec<_>>().join(", ")
}
