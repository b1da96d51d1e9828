//! What BigQuery cannot do, refused before anything is written.

use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, same_name},
    plan::{Buckets, PartitionSet, Partitioning, Scope, Table, Write},
    quoted,
    sink::{Commit, Intent},
};

use super::{
    config::Config,
    names::{TableId, check_column},
    schema::value_type,
};

const MOST_COLUMNS: usize = 10_000;
const MOST_CLUSTER_COLUMNS: usize = 4;
const MOST_PARTITIONS: i128 = 10_000;
const MOST_PARTITIONS_IN_A_JOB: usize = 4_000;

pub(super) fn admit(config: &Config, intent: &Intent<'_>) -> Result<()> {
    if let (false, Some(option)) = (config.dml, intent.needs_transaction.first()) {
        return Err(Error::refused(format!("`{option}` needs a transaction, and the sink has `dml: false`"))
            .with_hint("do without it, or remove `dml: false`"));
    }
    for name in intent.layout.names() {
        let id = TableId::new(config, name);
        id.check()?;
        if id.project != config.project {
            return Err(Error::refused(format!("{} is not in the sink's project", quoted(name)))
                .with_hint("name it as `table` or `dataset.table`, and set the sink's `project`"));
        }
    }
    for table in &intent.layout.tables {
        admit_columns(&table.columns)?;
        admit_key(table)?;
        if !intent.catalog.contains_key(&table.name) {
            table.partitioning.iter().try_for_each(admit_partitioning)?;
            clustering(table)?;
        }
    }
    Ok(())
}

fn admit_columns(columns: &[Column]) -> Result<()> {
    let (mut pending, mut count): (Vec<_>, _) = (columns.iter().collect(), 0);
    while let Some(column) = pending.pop() {
        check_column(&column.name)?;
        let ty = if let ColumnType::Array(item) = &column.ty { item } else { &column.ty };
        if let ColumnType::Struct(fields) = ty {
            pending.extend(fields);
        }
        count += 1;
    }
    if count > MOST_COLUMNS {
        return Err(Error::refused(format!("{count} columns and fields are more than BigQuery's 10,000"))
            .with_hint("declare a wide struct as `json` under `target.columns`"));
    }
    Ok(())
}

fn admit_key(table: &Table) -> Result<()> {
    let is_unfit = |column: &&Column| {
        !column.ty.is_comparable() || matches!(value_type(column).as_str(), "FLOAT64" | "GEOGRAPHY")
    };
    match table.columns.iter().filter(|column| table.key.contains(&column.name)).find(is_unfit) {
        None => Ok(()),
        Some(column) => Err(Error::refused(format!(
            "BigQuery cannot match rows by the key {}, whose type is {}",
            quoted(&column.name),
            value_type(column).to_lowercase()
        ))
        .with_hint("declare it as int64, numeric or string under `target.columns`, or choose another key")),
    }
}

fn admit_partitioning(partitioning: &Partitioning) -> Result<()> {
    let name = quoted(&partitioning.column.name);
    match partitioning.buckets {
        _ if partitioning.column.ty == ColumnType::String => {
            Err(Error::refused(format!("BigQuery cannot partition by {name}, whose type is string"))
                .with_hint("declare it as a date, datetime or timestamp under `target.columns`"))
        }
        Buckets::Range(range)
            if i128::from(range.end) - i128::from(range.start)
                > MOST_PARTITIONS * i128::from(range.interval) =>
        {
            Err(Error::refused(format!("the range of {name} has more than BigQuery's 10,000 partitions"))
                .with_hint("raise its `interval`"))
        }
        _ => Ok(()),
    }
}

/// Refuses to write to more partitions than one statement may.
pub(super) fn admit_commit(commit: &Commit) -> Result<()> {
    let named = commit.steps.iter().filter_map(|step| match &step.write {
        Write::Replace(_, Scope::Partitions(partitions), _) => Some(partitions),
        Write::Merge(_, merge) => merge.within.as_ref(),
        _ => None,
    });
    named.chain(&commit.partitions).try_for_each(admit_partitions)
}

fn admit_partitions(set: &PartitionSet) -> Result<()> {
    // BigQuery's partitions are in UTC, so each run of local ones spills into one more.
    let is_local = matches!(set.partitioning().buckets, Buckets::Time(_, zone) if zone.name() != "UTC");
    let count = set.len() + if is_local { set.ranges().len() } else { 0 };
    if count <= MOST_PARTITIONS_IN_A_JOB {
        return Ok(());
    }
    Err(Error::refused(format!("the batch touches {count} partitions, and BigQuery allows 4,000 in one job"))
        .with_hint("split the batch, or give `partition_by` a longer `granularity` or `interval`"))
}

/// The columns to cluster `table` on: the user's choice, or as much of the key as BigQuery takes.
pub(super) fn clustering(table: &Table) -> Result<Vec<&Column>> {
    let find = |name: &String| table.columns.iter().find(|column| same_name(&column.name, name));
    let can_cluster = |column: &&Column| {
        use ColumnType::{Bool, Date, Datetime, Int64, Numeric, String, Timestamp};
        matches!(column.ty, Bool | Date | Datetime | Int64 | Numeric | String | Timestamp)
            && value_type(column) != "INTERVAL"
    };
    let Some(chosen) = &table.cluster_by else {
        return Ok(table
            .key
            .iter()
            .filter_map(find)
            .filter(can_cluster)
            .take(MOST_CLUSTER_COLUMNS)
            .collect());
    };
    let columns: Vec<_> = chosen.iter().filter_map(find).collect();
    let problem = match columns.iter().find(|column| !can_cluster(column)) {
        Some(column) => format!("{}, whose type is {}", quoted(&column.name), column.ty),
        None if columns.len() > MOST_CLUSTER_COLUMNS => format!("{} columns", columns.len()),
        None => return Ok(columns),
    };
    Err(Error::refused(format!("BigQuery cannot cluster by {problem}")).with_hint(
        "give `cluster_by` up to four of type bool, date, datetime, int64, numeric, string or timestamp",
    ))
}
