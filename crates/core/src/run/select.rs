//! Makes a batch of a `table:` or `sql:` source. The rows stay in the sink, so what a file's rows are
//! screened for on their way is asked by queries here.

use std::collections::BTreeSet;

use super::{
    Run,
    census::census,
    columns,
    ledger::fetch,
    screen::{Faults, Screen},
    staged::{Staged, stray_partition},
};
use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, Value, find_column, fold_name},
    error::quoted,
    partition::Partition,
    plan::{Aggregate, DELETED, Expr, PartitionSet, Query, ROW, SortKey, WindowFunction, col, lit},
    sink::{Read, Select},
    source::FoundColumn,
};

impl Run<'_> {
    /// Evaluates the source, once.
    pub(super) async fn snapshot(&mut self, select: &Select) -> Result<(Query, Vec<FoundColumn>)> {
        let name = self.staging_name("source");
        let columns = self.sink.stage_select(&name, select).await?;
        let mut names = BTreeSet::new();
        if let Some(twice) = columns.iter().find(|column| !names.insert(fold_name(&column.name))) {
            let error = Error::refused(format!("the source has two columns named {}", quoted(&twice.name)));
            return Err(error.with_hint("give one of them another name with AS"));
        }
        let found =
            columns.iter().map(|column| FoundColumn::new(column.name.trim(), Some(column.ty.clone())));
        Ok((Query::staged(name, &columns), found.collect()))
    }

    pub(super) async fn stage_snapshot(
        &mut self,
        raw: Query,
        target: &Target,
        screen: &Screen,
        named: Option<&PartitionSet>,
    ) -> Result<Staged> {
        self.refuse_bad_rows(&raw, target, screen).await?;
        let source_of = |column: &Column| find_column(raw.columns(), &column.name);
        let value = |column: &Column| {
            source_of(column).map_or(lit(Value::Null), |from| Expr::Cast(from.name.clone(), column.clone()))
        };
        let mut values: Vec<_> =
            target.columns.iter().map(|column| (column.clone(), value(column))).collect();
        let is_set = screen.flag().filter(|flag| source_of(flag).is_some()).map(|flag| match flag.ty {
            ColumnType::Bool => value(flag),
            _ => !value(flag).equals(lit(0)),
        });
        let is_delete = is_set.map_or(lit(false), |is_set| is_set.then_else(lit(true), lit(false)));
        values.push((Column::new(DELETED, ColumnType::Bool), is_delete));
        let typed = raw.clone().project(values);

        let number = |name: &str| Column::new(name, ColumnType::Int64);
        let mut extras = vec![
            (number("_ml_deletes"), Aggregate::Sum(col(DELETED).then_else(lit(1), lit(0)))),
            (number("_ml_hash"), Aggregate::Sum(Expr::RowHash)),
        ];
        // What cannot be ordered, such as NaN, sorts last in every engine, so the greatest value shows it.
        let is_ordered = |c: &Column| {
            target.order_by.as_ref() == Some(&c.name)
                && matches!(c.ty, ColumnType::Numeric | ColumnType::Float64)
        };
        let ordered = target.columns.iter().enumerate().find(|(_, column)| is_ordered(column));
        extras.extend(
            ordered.map(|(_, column)| (column.renamed("_ml_newest"), Aggregate::Max(col(&column.name)))),
        );

        let mut staged = Staged::of(with_row_numbers(typed.clone(), target));
        let (mut deletes, mut hash, mut faults) = (0, 0_i64, Faults::new());
        for group in census(self.sink, typed, target.partitioning.as_ref(), extras).await? {
            let group_deletes = group.extras[0].as_i64().unwrap_or(0).unsigned_abs();
            staged.accepted += group.rows;
            deletes += group_deletes;
            hash = hash.wrapping_add(group.extras[1].as_i64().unwrap_or(0));
            ordered.inspect(|(at, column)| {
                screen.value_faults(*at, &column.ty.array(&[&group.extras[2]]), &mut faults)
            });
            for partition in
                group.partitions.into_iter().filter(|p| *p != Partition::Null || group_deletes < group.rows)
            {
                stray_partition(named, partition)?;
                staged.partitions.insert(partition);
            }
        }
        if let Some((_, reason)) = faults.pop_first() {
            return Err(Error::refused(reason).at("the source"));
        }
        if staged.accepted > 0 {
            let absent: Vec<_> =
                target.columns.iter().filter(|c| source_of(c).is_none()).map(|c| c.name.clone()).collect();
            columns::check_absent(self.pipeline, target, &absent, deletes == staged.accepted)?;
        }
        Ok(Staged {
            has_deletes: deletes > 0,
            digest: Some(format!("{} rows, {hash}", staged.accepted)),
            ..staged
        })
    }

    /// Looks for one row with a value that does not fit, or a NULL where none may be.
    async fn refuse_bad_rows(&mut self, raw: &Query, target: &Target, screen: &Screen) -> Result<()> {
        let required = columns::required(self.pipeline, target)?;
        let mut tests: Vec<(Expr, usize, &Column, Option<&String>)> = Vec::new();
        for (at, from) in raw.columns().iter().enumerate() {
            let Some(to) = find_column(&screen.columns, &from.name) else { continue };
            tests.push((Expr::Misfit(from.name.clone(), to.clone()), at, to, None));
            let reason = required.iter().find(|(name, _)| *name == to.name).map(|(_, reason)| reason);
            tests.extend(reason.map(|_| (col(&from.name).is_null(), at, to, reason)));
        }
        let flags = tests
            .iter()
            .enumerate()
            .map(|(n, (test, ..))| (Column::new(format!("_ml_{n}"), ColumnType::Bool), test.clone()));
        let values = raw.columns().iter().map(|column| (column.clone(), col(&column.name)));
        let is_bad = Expr::Any(tests.iter().map(|(test, ..)| test.clone()).collect());
        let query = raw.clone().filter(is_bad).project(flags.chain(values));
        let Some(row) = fetch(self.sink, Read { limit: Some(1), ..query.into() }).await?.pop() else {
            return Ok(());
        };
        let (flags, values) = row.split_at(tests.len());
        let failed = tests.iter().zip(flags).find(|(_, flag)| **flag == Value::Bool(true));
        let Some(((_, at, to, reason), _)) = failed else { return Ok(()) };
        let (name, from) = (quoted(&to.name), &raw.columns()[*at].ty);
        let wanted = to.native.as_ref().map_or(to.ty.to_string(), |native| native.name.clone());
        let error = match reason {
            Some(reason) => Error::refused(format!(
                "column {name} is NULL, but {reason}: {}",
                super::checks::example(raw.columns(), values)
            )),
            None => Error::refused(format!(
                "column {name}: the {from} {} does not fit {wanted}",
                quoted(values[*at].to_string())
            )),
        };
        Err(error.at("the source").with_hint("filter or cast such rows in `source.sql`"))
    }
}

/// A query's rows have no order, so the one that is greatest in its columns, from the left, counts as
/// the later, and a delete as later than any other.
fn with_row_numbers(rows: Query, target: &Target) -> Query {
    let row = Column::new(ROW, ColumnType::Int64);
    if target.key.is_empty() {
        return rows.with(row, lit(0));
    }
    let others = target
        .columns
        .iter()
        .map(|column| column.name.as_str())
        .filter(|name| !target.key.iter().any(|key| key == name));
    let order = [DELETED].into_iter().chain(others).map(SortKey::ascending).collect();
    rows.window(&target.key, order, [(row, WindowFunction::RowNumber)])
}
