//! What a rendering needs beside the plan: the dialect, and the values that only a commit knows.

use std::cell::Cell;

use mergeline_core::plan::Measure;

use crate::Dialect;

/// Renders the queries of one statement or script. Relations get the aliases `t1`, `t2` and so on.
pub struct Renderer<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub(super) commit_number: Option<String>,
    pub(super) measures: Vec<(Measure, String)>,
    /// Whether other programs will run the SQL, so that it may call no function of the session's.
    pub(super) is_for_view: bool,
    /// How many aliases the current query has used.
    pub(super) aliases: Cell<usize>,
}

impl<'a> Renderer<'a> {
    /// A renderer for queries outside a commit.
    pub fn new(dialect: &'a dyn Dialect) -> Self {
        Self { dialect, commit_number: None, measures: Vec::new(), is_for_view: false, aliases: Cell::new(0) }
    }

    pub(crate) fn for_view(dialect: &'a dyn Dialect) -> Self {
        Self { is_for_view: true, ..Self::new(dialect) }
    }

    /// Says what [`Expr::CommitNumber`](mergeline_core::plan::Expr::CommitNumber) is, as SQL that needs
    /// no parentheses.
    #[must_use]
    pub fn with_commit_number(self, sql: String) -> Self {
        Self { commit_number: Some(sql), ..self }
    }

    /// Says what [`Expr::Measure`](mergeline_core::plan::Expr::Measure) is for `measure`, as SQL that
    /// needs no parentheses. By default it is NULL.
    #[must_use]
    pub fn with_measure(mut self, measure: Measure, sql: String) -> Self {
        self.measures.push((measure, sql));
        self
    }
}
