//! A commit's DDL. A transaction may hold none, so it runs first, and every statement bears repeating.

use mergeline_core::{
    Result,
    data::{Column, ColumnType},
    plan::{Buckets, Expr, Node, Partitioning, Query, Table, col},
    sink::{COMMITS, Commit, Ddl},
    spec::Granularity,
};

use super::{GoogleSql, stale_if, state};
use crate::{
    bigquery::{admit::clustering, names::identifier, schema::column_type},
    sql::{Renderer, comma_list, indent, unsupported},
};

#[derive(Default)]
pub(in crate::bigquery) struct Setup {
    /// Creates the state table, then the others, and adds columns. A rival may have got there first.
    pub tables: Vec<String>,
    /// Creates or replaces views, once the tables are known to be as planned.
    pub views: Vec<String>,
}

impl Setup {
    pub(in crate::bigquery) fn new(sql: GoogleSql<'_>, commit: &Commit) -> Result<Self> {
        state::refuse_other_mode(commit, sql.config.dml)?;
        let mut setup = Self { tables: create_state(sql, commit)?, views: Vec::new() };
        for ddl in &commit.ddl {
            match ddl {
                Ddl::CreateTable(table) => setup.tables.push(create_table(sql, table)?),
                Ddl::AddColumns(table, columns) => {
                    let add =
                        columns.iter().map(|column| format!("ADD COLUMN IF NOT EXISTS {}", declared(column)));
                    setup.tables.push(format!("ALTER TABLE {}\n{}", sql.path(&table.name), lines(add)));
                }
                Ddl::CreateView(view) => {
                    let query = Renderer::new(&sql).query(&view.query)?;
                    setup.views.push(format!("CREATE OR REPLACE VIEW {} AS\n{query}", sql.path(&view.name)));
                }
                Ddl::CreateIndex(..) => {}
                _ => return Err(unsupported(ddl)),
            }
        }
        Ok(setup)
    }
}

/// One statement makes the table and its row, so there is never a second row, nor none. If a rival's row
/// describes another layout, the script stops before it creates anything else.
fn create_state(sql: GoogleSql<'_>, commit: &Commit) -> Result<Vec<String>> {
    let Some(row) = &commit.lock.first_row else { return Ok(Vec::new()) };
    let Node::Project { values, .. } = row.node() else { return Err(unsupported(row)) };
    let state = &commit.lock.table;
    let cells = row.columns().iter().cloned().zip(values.iter().cloned());
    let row = Query::row(cells.clone().chain([state::own_column(commit, sql.config.dml)]));
    let select = Renderer::new(&sql).query(&row)?;
    let create = format!("CREATE TABLE IF NOT EXISTS {} AS\n{select}", sql.path(&state.name));

    let fixed = cells.filter(|(column, _)| column.name != COMMITS);
    let differs = Expr::Any(fixed.map(|(column, ours)| col(column.name).differs_from(ours)).collect());
    Ok(vec![create, stale_if(&[sql.exists(&Query::scan(state).filter(differs))?])])
}

fn create_table(sql: GoogleSql<'_>, table: &Table) -> Result<String> {
    let columns = lines(table.columns.iter().map(declared));
    let mut parts = vec![format!("CREATE TABLE IF NOT EXISTS {} (\n{columns}\n)", sql.path(&table.name))];
    if let Some(partitioning) = &table.partitioning {
        parts.push(format!("PARTITION BY {}", partition_by(partitioning)?));
    }
    let clustering = comma_list(clustering(table)?.iter().map(|column| identifier(&column.name)));
    parts.extend((!clustering.is_empty()).then(|| format!("CLUSTER BY {clustering}")));
    Ok(parts.join("\n"))
}

/// BigQuery's partitions are in UTC. A local day is a range that covers parts of two.
fn partition_by(partitioning: &Partitioning) -> Result<String> {
    let Partitioning { column, buckets, .. } = partitioning;
    let name = identifier(&column.name);
    Ok(match (&column.ty, *buckets) {
        (ColumnType::Date, Buckets::Time(Granularity::Day, _)) => name,
        (_, Buckets::Time(granularity, _)) => {
            format!("{}_TRUNC({name}, {})", column_type(column), unit(granularity))
        }
        (_, Buckets::Range(range)) => {
            format!(
                "RANGE_BUCKET({name}, GENERATE_ARRAY({}, {}, {}))",
                range.start, range.end, range.interval
            )
        }
        _ => return Err(unsupported(buckets)),
    })
}

/// As SQL and the API both spell it.
pub(super) fn unit(granularity: Granularity) -> String {
    format!("{granularity:?}").to_uppercase()
}

fn declared(column: &Column) -> String {
    format!("{} {}", identifier(&column.name), column_type(column))
}

fn lines(items: impl Iterator<Item = String>) -> String {
    indent(&items.collect::<Vec<_>>().join(",\n"))
}
