//! A commit without DML: queries whose results are appended to a table, or overwrite it or one partition.

use std::fmt;

use mergeline_core::{
    Error, Result,
    data::{Value, same_name},
    plan::{Buckets, Expr, JoinKind, Merge, PartitionSet, Query, Scope, Table, Write, lit},
    sink::{Action, Commit},
};

use super::{GoogleSql, ddl::unit};
use crate::{
    bigquery::api::TableInfo,
    sql::{Renderer, unsupported},
};

/// The query parameter that holds the job's number.
pub(in crate::bigquery) const COMMIT_NUMBER: &str = "commit_number";

pub(in crate::bigquery) enum Disposition {
    Append,
    OverwriteTable,
    /// With the partition's decorator.
    OverwritePartition(String),
}

pub(in crate::bigquery) struct WritingJob {
    pub table: String,
    pub disposition: Disposition,
    pub query: String,
}

impl fmt::Display for WritingJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, disposition, query } = self;
        match disposition {
            Disposition::Append => write!(f, "-- A job appends this to {table}\n{query}"),
            Disposition::OverwriteTable => write!(f, "-- A job overwrites {table} with this\n{query}"),
            Disposition::OverwritePartition(id) => {
                write!(f, "-- A job overwrites {table}${id} with this\n{query}")
            }
        }
    }
}

pub(in crate::bigquery) struct Jobs {
    /// They run under consecutive numbers.
    pub steps: Vec<WritingJob>,
    /// They follow, and need no number of their own.
    pub records: Vec<WritingJob>,
}

impl Jobs {
    pub(in crate::bigquery) fn new(sql: GoogleSql<'_>, commit: &Commit) -> Result<Self> {
        let writes: Vec<_> = commit.steps.iter().map(|step| &step.write).collect();
        if commit.action == Action::Load && !matches!(writes[..], [] | [Write::Insert(..)]) {
            return Err(Error::refused("this strategy changes stored rows, and the sink has `dml: false`")
                .with_hint(
                    "use a strategy whose loads only append, such as append-log, or remove `dml: false`",
                ));
        }
        let all = |writes: Vec<&Write>| -> Result<_> {
            let jobs = writes.into_iter().map(|write| jobs_for(sql, write));
            Ok(jobs.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        };
        Ok(Self { steps: all(writes)?, records: all(commit.records.iter().collect())? })
    }
}

fn jobs_for(sql: GoogleSql<'_>, write: &Write) -> Result<Vec<WritingJob>> {
    let table = write.table();
    let job = |disposition, rows: Query| {
        let renderer = Renderer::new(&sql).with_commit_number(format!("@{COMMIT_NUMBER}"));
        let query = renderer.query(&rows.select(&table.columns))?;
        Ok(WritingJob { table: table.name.clone(), disposition, query })
    };
    let (scope, contents) = match write {
        Write::Insert(_, rows) => return Ok(vec![job(Disposition::Append, rows.clone())?]),
        Write::Replace(_, scope, rows) => (scope.clone(), rows.clone()),
        Write::Merge(_, merge) => {
            let scope = merge.within.clone().map_or(Scope::Everything, Scope::Partitions);
            let contents = merged(table, merge, &scope);
            (scope, contents)
        }
        _ => return Err(unsupported(write)),
    };
    if let (Scope::Partitions(partitions), Some(info)) = (&scope, sql.known.tables.get(&table.name))
        && let Some(decorators) =
            partitions.each().map(|one| decorator(info, &one)).collect::<Option<Vec<_>>>()
    {
        let overwrite = |(one, decorator)| {
            job(Disposition::OverwritePartition(decorator), contents.clone().filter(Expr::InPartitions(one)))
        };
        return partitions.each().zip(decorators).map(overwrite).collect();
    }
    let everything = match scope.predicate() {
        Some(inside) => Query::scan(table).filter(is_not_true(inside)).union(contents),
        None => contents,
    };
    Ok(vec![job(Disposition::OverwriteTable, everything)?])
}

fn is_not_true(condition: Expr) -> Expr {
    condition.then_else(lit(false), lit(true))
}

/// The rows in `scope` as `merge` would leave them.
fn merged(table: &Table, merge: &Merge, scope: &Scope) -> Query {
    let stored = scope.predicate().into_iter().fold(Query::scan(table), Query::filter);
    let winners = match merge.only_if.clone() {
        Some(wins) => {
            merge.rows.clone().join(JoinKind::Anti, stored.clone(), &table.key, Some(is_not_true(wins)))
        }
        None => merge.rows.clone(),
    };
    let live =
        merge.delete_when.iter().fold(winners.clone(), |rows, is_delete| rows.filter(!is_delete.clone()));
    stored.join(JoinKind::Anti, winners, &table.key, None).union(live)
}

/// The decorator for exactly the rows of `one` partition, if there is one. There is none for a local day,
/// for NULL, for values that BigQuery keeps in `__UNPARTITIONED__`, or on a table divided in another way.
fn decorator(info: &TableInfo, one: &PartitionSet) -> Option<String> {
    let partitioning = one.partitioning();
    info.partition_column().filter(|column| same_name(column, &partitioning.column.name))?;
    let [range] = one.ranges().try_into().ok()?;
    match (partitioning.buckets, range.start?) {
        (Buckets::Range(wanted), Value::Int64(start)) => {
            let actual = info.range_partitioning.as_ref()?.range.as_ref()?;
            let actual = [&actual.start, &actual.end, &actual.interval].map(|text| text.parse().ok());
            (actual == [wanted.start, wanted.end, wanted.interval].map(Some)).then(|| start.to_string())
        }
        (Buckets::Time(granularity, zone), start) if zone.name() == "UTC" => {
            let actual = info.time_partitioning.as_ref().filter(|by| by.r#type == unit(granularity))?;
            let length =
                4 + 2 * ["YEAR", "MONTH", "DAY", "HOUR"].iter().position(|unit| *unit == actual.r#type)?;
            let digits: String =
                start.to_string().chars().filter(char::is_ascii_digit).take(length).collect();
            ("1960".."2160").contains(&digits.as_str()).then_some(digits)
        }
        _ => None,
    }
}
