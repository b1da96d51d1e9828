//! Runs one check, before the commit's DDL has made the tables and columns that it may name.

use crate::{
    Error, Result,
    plan::{Check, Node, Query},
    run::{
        context::Run,
        read::{before_ddl, example, fetch_some},
        target::Stored,
    },
    sink::Sink,
};

/// How many violations a message shows.
pub(super) const EXAMPLES: u64 = 5;

/// Refuses the commit if `check` has violations. A plan stages no rows, so it passes over checks of them.
pub(super) async fn must_hold(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    stored: &Stored,
    check: &Check,
) -> Result<()> {
    if run.only_plans && check.violations.reads(&|node| matches!(node, Node::Staged(_))) {
        return Ok(());
    }
    let rows = fetch_some(sink, before_ddl(stored.catalog(), &check.violations), EXAMPLES).await?;
    if rows.is_empty() {
        return Ok(());
    }
    let examples: String =
        rows.iter().map(|row| format!("\n  {}", example(check.violations.columns(), row))).collect();
    Err(Error::refused(format!("{}, such as:{examples}", check.problem)).with_hint(&check.hint))
}

pub(super) fn reads_tables(query: &Query) -> bool {
    query.reads(&|node| matches!(node, Node::Scan(_)))
}
