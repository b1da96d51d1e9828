//! Reading the run records back: the one durable trace of whether, and under which number, a commit landed.

use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType},
    plan::{Aggregate, Expr, Node, Query, Write, col, lit},
    sink::Commit,
};

/// The table to which a commit adds its own record, and the columns that take its number and its run's id.
pub(super) struct RunRecords<'a> {
    all: Query,
    number: &'a Column,
    is_ours: Expr,
}

impl<'a> RunRecords<'a> {
    pub(super) fn of(commit: &'a Commit) -> Result<Self> {
        let run_id = lit(commit.run_id.as_str());
        let recognise = |write: &'a Write| {
            let Node::Project { input, values } = write.rows().node() else { return None };
            let holding =
                |wanted: &Expr| write.rows().columns().get(values.iter().position(|value| value == wanted)?);
            let is_ours = col(&holding(&run_id)?.name).equals(run_id.clone());
            let records =
                Self { all: Query::scan(write.table()), number: holding(&Expr::CommitNumber)?, is_ours };
            (*input.node() == Node::Unit).then_some(records)
        };
        commit.records.iter().find_map(recognise).ok_or_else(|| Error::fatal("the commit has no run record"))
    }

    /// This run's number, or NULL if it has not committed.
    pub(super) fn ours(self) -> Query {
        Self { all: self.all.clone().filter(self.is_ours.clone()), ..self }.greatest()
    }

    /// The greatest number, or NULL if there is none.
    pub(super) fn greatest(self) -> Query {
        let result = Column::new("commit_number", ColumnType::Int64);
        self.all.aggregate(&[], [(result, Aggregate::Max(col(&self.number.name)))])
    }
}
