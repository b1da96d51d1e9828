//! A commit as the statements of one transaction.

use std::collections::BTreeSet;

use mergeline_core::{
    Result,
    data::Column,
    plan::{Index, JoinKind, Node, Query, Scope, Table, Write},
    sink::{COMMITS, Commit, Ddl},
};

use super::{MergeParts, Upsert};
use crate::{Bindings, Dialect, Renderer, comma_list, indent, unsupported};

/// The statements on which engines with transactional DDL differ.
pub trait TransactionalDialect: Dialect {
    /// Opens the transaction and excludes the other writers of `target`.
    fn begin(&self, target: &str) -> Vec<String>;

    fn create_index(&self, table: &Table, index: &Index, run_id: &str) -> Option<String>;

    fn insert_into(&self, table: &str, columns: &str) -> String {
        format!("INSERT INTO {table} ({columns})")
    }

    /// The statements that make or replace a view.
    fn create_view(&self, name: &str, query: &str) -> Vec<String> {
        vec![format!("CREATE OR REPLACE VIEW {} AS\n{query}", self.table(name))]
    }

    /// Locks a view that is about to be replaced, where readers lock it before its tables and would
    /// otherwise deadlock with a writer that adds a column.
    fn lock_view(&self, _name: &str) -> Option<String> {
        None
    }

    /// Deletes the stored rows that an incoming row matches and wins against.
    fn delete_matches(&self, merge: &MergeParts<'_>) -> String {
        let MergeParts { table, source, on, wins, .. } = merge;
        format!("DELETE FROM {table} AS t\nUSING {source} AS s\nWHERE {on}\n  AND {wins}")
    }

    /// Writes the incoming rows that are not deletes.
    fn upsert(&self, merge: &MergeParts<'_>) -> Upsert;

    /// A table constraint that stands in for the table's index.
    fn inline_key(&self, _table: &Table) -> Option<String> {
        None
    }

    /// Whether a new table gets its index first, and then its rows in the order of their keys.
    fn fills_by_key(&self, _table: &Table) -> bool {
        false
    }

    /// What must run before a new target's tables are created.
    fn prepare_namespace(&self, _target: &str) -> Option<String> {
        None
    }

    /// Records a column's type where the engine's own does not say it all.
    fn annotate(&self, _table: &Table, _column: &Column) -> Option<String> {
        None
    }

    /// Tells the planner how large a temporary table is, if it cannot see that.
    fn analyze(&self, _table: &str) -> Option<String> {
        None
    }
}

/// What the executor does with a statement's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    /// After it, the catalog must be as the commit expects.
    Lock,
    /// It returns the commit's number.
    Number,
    /// It must return no row.
    Guard,
    /// Its count is of rows written by the step at this place.
    Writes(usize),
    Deletes(usize),
    Commit,
}

pub(super) struct Statement {
    pub sql: String,
    pub role: Role,
}

pub(super) struct Builder<'a> {
    pub dialect: &'a dyn TransactionalDialect,
    pub renderer: Renderer<'a>,
    statements: Vec<Statement>,
    /// Tables that this transaction has created and not yet written to.
    empty: BTreeSet<&'a str>,
    /// Indexes of new tables. Building one after the rows is much faster than growing it out of order.
    deferred: Vec<(&'a str, String)>,
    scratch: Vec<String>,
}

pub(super) fn build<'a>(dialect: &'a dyn TransactionalDialect, commit: &'a Commit) -> Result<Vec<Statement>> {
    let (state, commits) = (dialect.table(&commit.lock.table.name), dialect.identifier(COMMITS));
    let renderer = Renderer::new(dialect).with_commit_number(format!("(SELECT {commits} FROM {state})"));
    let (statements, empty, deferred, scratch) = Default::default();
    let mut script = Builder { dialect, renderer, statements, empty, deferred, scratch };

    script.plain(dialect.begin(&commit.target));
    script.statements.last_mut().into_iter().for_each(|last| last.role = Role::Lock);
    if let Some(row) = &commit.lock.first_row {
        script.plain(dialect.prepare_namespace(&commit.target));
        script.create_table(&commit.lock.table);
        script.insert(&commit.lock.table, row, Role::Plain)?;
    }
    let replaced = commit.ddl.iter().filter_map(|ddl| match ddl {
        Ddl::CreateView(view) if commit.expected.contains_key(&view.name) => dialect.lock_view(&view.name),
        _ => None,
    });
    script.plain(replaced);
    commit.ddl.iter().try_for_each(|ddl| script.ddl(ddl, commit))?;
    script.plain([format!("UPDATE {state} SET {commits} = {commits} + 1")]);
    script.push(format!("SELECT {commits} FROM {state}"), Role::Number);
    for guard in &commit.guards {
        script.push(format!("{}\nLIMIT 1", script.renderer.query(guard)?), Role::Guard);
    }
    for (at, step) in commit.steps.iter().enumerate() {
        script.write(&step.write, Role::Writes(at), Role::Deletes(at))?;
    }
    for record in &commit.records {
        script.write(record, Role::Plain, Role::Plain)?;
    }
    script.build_indexes(|_| true);
    let scratch = std::mem::take(&mut script.scratch);
    script.plain(scratch.iter().map(|table| format!("DROP TABLE {table}")));
    script.push("COMMIT".into(), Role::Commit);
    Ok(script.statements)
}

impl<'a> Builder<'a> {
    pub(super) fn push(&mut self, sql: String, role: Role) {
        self.statements.push(Statement { sql, role });
    }

    fn plain(&mut self, statements: impl IntoIterator<Item = String>) {
        statements.into_iter().for_each(|sql| self.push(sql, Role::Plain));
    }

    fn create_table(&mut self, table: &'a Table) {
        let dialect = self.dialect;
        let columns = definitions(dialect, &table.columns, dialect.inline_key(table));
        self.push(format!("CREATE TABLE {} {columns}", dialect.table(&table.name)), Role::Plain);
        self.plain(table.columns.iter().filter_map(|column| dialect.annotate(table, column)));
        self.empty.insert(&table.name);
    }

    fn ddl(&mut self, ddl: &'a Ddl, commit: &Commit) -> Result<()> {
        let dialect = self.dialect;
        match ddl {
            Ddl::CreateTable(table) => self.create_table(table),
            Ddl::AddColumns(table, columns) => self.plain(columns.iter().flat_map(|column| {
                let add = format!(
                    "ALTER TABLE {} ADD COLUMN {}",
                    dialect.table(&table.name),
                    definition(dialect, column)
                );
                [add].into_iter().chain(dialect.annotate(table, column))
            })),
            Ddl::CreateIndex(table, index) if commit.creates(&table.name) && !dialect.fills_by_key(table) => {
                let sql = dialect
                    .create_index(table, index, &commit.run_id)
                    .filter(|_| dialect.inline_key(table).is_none());
                self.deferred.extend(sql.map(|sql| (table.name.as_str(), sql)));
            }
            Ddl::CreateIndex(table, index) => self.plain(dialect.create_index(table, index, &commit.run_id)),
            Ddl::CreateView(view) => {
                self.plain(dialect.create_view(&view.name, &self.renderer.query(&view.query)?))
            }
            _ => return Err(unsupported(ddl)),
        }
        Ok(())
    }

    fn build_indexes(&mut self, of: impl Fn(&str) -> bool) {
        let due: Vec<_> = self.deferred.extract_if(.., |(table, _)| of(table)).map(|(_, sql)| sql).collect();
        self.plain(due);
    }

    fn write(&mut self, write: &Write, writes: Role, deletes: Role) -> Result<()> {
        let table = write.table();
        let is_empty = self.empty.remove(table.name.as_str());
        match write {
            Write::Insert(_, rows) | Write::Replace(_, _, rows) if is_empty => {
                self.fill(table, rows, writes)?
            }
            Write::Insert(_, rows) => self.insert(table, rows, writes)?,
            Write::Replace(_, scope, rows) => self.replace(table, scope, rows, writes, deletes)?,
            Write::Merge(_, merge) if is_empty => {
                let rows = merge
                    .delete_when
                    .iter()
                    .fold(merge.rows.clone(), |rows, test| rows.filter(!test.clone()));
                self.fill(table, &rows, writes)?;
            }
            Write::Merge(_, merge) => self.merge(table, merge, writes, deletes)?,
            _ => return Err(unsupported(write)),
        }
        self.build_indexes(|name| name == table.name);
        Ok(())
    }

    fn insertion(&self, table: &Table, rows: &Query) -> Result<String> {
        let (name, columns) = (self.dialect.table(&table.name), column_list(self.dialect, &table.columns));
        let rows = self.renderer.query(&self.simplified(rows).select(&table.columns))?;
        Ok(format!("{}\n{rows}", self.dialect.insert_into(&name, &columns)))
    }

    fn insert(&mut self, table: &Table, rows: &Query, role: Role) -> Result<()> {
        self.insertion(table, rows).map(|sql| self.push(sql, role))
    }

    /// Inserts the first rows of a new table.
    fn fill(&mut self, table: &Table, rows: &Query, role: Role) -> Result<()> {
        let mut sql = self.insertion(table, rows)?;
        if self.dialect.fills_by_key(table) {
            let place =
                |name: &String| Some(table.columns.iter().position(|column| column.name == *name)? + 1);
            let places = table.key.iter().filter_map(place).map(|place| place.to_string());
            sql = format!("{sql}\nORDER BY {}", comma_list(places));
        }
        self.push(sql, role);
        Ok(())
    }

    /// `rows` without a last anti-join to a table that is known to be empty, which no planner can know.
    fn simplified(&self, rows: &Query) -> Query {
        match rows.node() {
            Node::Filter { input, predicate } => self.simplified(input).filter(predicate.clone()),
            Node::Join { kind: JoinKind::Anti, left, right, .. } if matches!(right.node(), Node::Scan(table) if self.empty.contains(table.name.as_str())) => {
                left.clone()
            }
            _ => rows.clone(),
        }
    }

    fn replace(
        &mut self,
        table: &Table,
        scope: &Scope,
        rows: &Query,
        writes: Role,
        deletes: Role,
    ) -> Result<()> {
        let reads_tables = rows.reads(&|node| matches!(node, Node::Scan(_)));
        let rows = if reads_tables { self.set_aside(rows)? } else { rows.clone() };
        let mut delete = format!("DELETE FROM {} AS t", self.dialect.table(&table.name));
        if let Some(predicate) = scope.predicate() {
            let stored = Bindings::of(self.dialect, "t", &table.columns);
            delete = format!("{delete}\nWHERE {}", self.renderer.expr(&predicate, &stored)?);
        }
        self.push(delete, deletes);
        self.insert(table, &rows, writes)
    }

    /// Evaluates `rows` now, for statements that will change what it reads or that read it repeatedly.
    pub(super) fn set_aside(&mut self, rows: &Query) -> Result<Query> {
        let (dialect, name) = (self.dialect, format!("_ml_rows_{}", self.scratch.len() + 1));
        let table = dialect.staged(&name, rows.columns());
        let (columns, query) = (definitions(dialect, rows.columns(), None), self.renderer.query(rows)?);
        self.plain([
            format!("CREATE TEMP TABLE {} {columns}", dialect.identifier(&name)),
            format!("INSERT INTO {table}\n{query}"),
        ]);
        self.plain(dialect.analyze(&table));
        self.scratch.push(table);
        Ok(Query::staged(name, rows.columns()))
    }
}

fn definition(dialect: &dyn Dialect, column: &Column) -> String {
    format!("{} {}", dialect.identifier(&column.name), dialect.column_type(column))
}

pub(super) fn definitions(dialect: &dyn Dialect, columns: &[Column], constraint: Option<String>) -> String {
    let lines: Vec<String> =
        columns.iter().map(|column| definition(dialect, column)).chain(constraint).collect();
    format!("(\n{}\n)", indent(&lines.join(",\n")))
}

pub(super) fn column_list(dialect: &dyn Dialect, columns: &[Column]) -> String {
    comma_list(columns.iter().map(|column| dialect.identifier(&column.name)))
}
