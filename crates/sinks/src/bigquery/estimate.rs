//! What a commit would scan, from dry runs.
//!
//! A dry run of the script would tell little: it stops at the first `IF`, and the batch is not staged. So
//! this asks what BigQuery bills DML for: the partitions that change, and the stored rows that are read.

use mergeline_core::{
    Result,
    plan::{Node, Query, Scope, Write},
    sink::{Commit, Ddl},
};

use super::sink::BigQuery;
use crate::sql::Renderer;

impl BigQuery {
    pub(super) async fn dry_run(&self, commit: &Commit) -> Result<Option<u64>> {
        let Some(queries) = billed_queries(commit) else { return Ok(None) };
        let mut total = 0;
        for query in queries {
            let sql = Renderer::new(&self.sql()).with_commit_number("0".into()).query(&query)?;
            let Some(bytes) = self.api.dry_run(sql).await? else { return Ok(None) };
            total += bytes;
        }
        Ok(Some(total))
    }
}

/// Queries that together scan what the commit would, unless that depends on the batch's keys or on
/// tables and columns that do not exist yet.
fn billed_queries(commit: &Commit) -> Option<Vec<Query>> {
    if commit.ddl.iter().any(|ddl| matches!(ddl, Ddl::CreateTable(_) | Ddl::AddColumns(..))) {
        return None;
    }
    let mut queries = Vec::new();
    for write in commit.steps.iter().map(|step| &step.write) {
        let changed = match write {
            Write::Insert(..) => None,
            Write::Replace(_, scope, _) => Some(scope.clone()),
            Write::Merge(table, merge) => Some(match merge.within.clone() {
                Some(partitions) => Scope::Partitions(partitions),
                None => table.partitioning.is_none().then_some(Scope::Everything)?,
            }),
            _ => return None,
        };
        let whole = Query::scan(write.table());
        queries.extend(changed.map(|scope| scope.predicate().into_iter().fold(whole, Query::filter)));
        let rows = write.rows();
        if rows.reads(&|node| matches!(node, Node::Scan(_))) {
            queries.push((!rows.reads(&|node| matches!(node, Node::Staged(_)))).then(|| rows.clone())?);
        }
    }
    Some(queries)
}
