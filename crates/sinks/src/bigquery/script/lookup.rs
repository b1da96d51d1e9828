//! Finding the partitions in which a batch's keys live now.
//!
//! BigQuery prunes by constants and script variables, never by a join or a subquery. So a statement that
//! would read every partition is preceded by one that reads only the key and partition columns.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mergeline_core::{
    Result,
    data::ColumnType,
    plan::{Buckets, Partitioning, Table},
    spec::Granularity,
};
use mergeline_sql::{comma_list, indent, parenthesized};

use super::statements::joined;
use crate::bigquery::{names::identifier, schema::type_name};

/// The look-ups of one script. The renderer asks for them through a shared reference, hence the lock.
#[derive(Default)]
pub(super) struct Lookups {
    all: Mutex<Vec<Lookup>>,
    /// Whether the filters that are being rendered must keep the NULL partition too.
    with_nulls: AtomicBool,
}

struct Lookup {
    /// The names and types of what it finds. Each is copied to a variable of its own, the form known to prune.
    fields: Vec<(&'static str, String)>,
    query: String,
    /// Whether it has been put into the script. A later write may change its answer.
    is_emitted: bool,
}

fn variable(at: usize) -> String {
    format!("_ml_found_{}", at + 1)
}

/// A form of filter that is documented to prune the partition column's type.
enum FilterForm {
    /// This function of the column is among the values found.
    Among(&'static str, fn(&str) -> String),
    /// The bare column lies between the least and the greatest value found. No function of a datetime or an
    /// integer prunes, and their distinct values could be more than a variable holds.
    Between(String),
}

impl FilterForm {
    fn of(partitioning: &Partitioning) -> Self {
        match (&partitioning.column.ty, partitioning.buckets) {
            (ColumnType::Date, _) => Self::Among("DATE", str::to_owned),
            (ColumnType::Timestamp, Buckets::Time(Granularity::Hour, _)) => {
                Self::Among("TIMESTAMP", |column| format!("TIMESTAMP_TRUNC({column}, HOUR)"))
            }
            (ColumnType::Timestamp, _) => Self::Among("DATE", |column| format!("DATE({column})")),
            (other, _) => Self::Between(type_name(other)),
        }
    }
}

impl Lookups {
    fn all(&self) -> MutexGuard<'_, Vec<Lookup>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A filter on `column` that keeps the partitions of `table` in which the rows of the query `keys` have
    /// their `key`. `table_sql` is how the table is read.
    pub(super) fn filter(
        &self,
        table: &Table,
        table_sql: &str,
        column: &str,
        key: &[String],
        keys: &str,
    ) -> Option<String> {
        let partitioning = table.partitioning.as_ref()?;
        let form = FilterForm::of(partitioning);
        let stored = format!("stored.{}", identifier(&partitioning.column.name));
        let (fields, values) = match &form {
            FilterForm::Among(ty, part) => (
                vec![("parts", format!("ARRAY<{ty}>"))],
                format!("ARRAY_AGG(DISTINCT {} IGNORE NULLS) AS parts", part(&stored)),
            ),
            FilterForm::Between(ty) => (
                vec![("low", ty.clone()), ("high", ty.clone())],
                format!("MIN({stored}) AS low, MAX({stored}) AS high"),
            ),
        };
        let on = key.iter().map(|name| format!("wanted.{0} = stored.{0}", identifier(name)));
        let query = format!(
            "SELECT AS STRUCT {}\nFROM {table_sql} AS stored\nJOIN {} AS wanted ON {}",
            comma_list([values, format!("LOGICAL_OR({stored} IS NULL) AS has_null")]),
            parenthesized(keys),
            on.collect::<Vec<_>>().join(" AND "),
        );

        let mut all = self.all();
        let same = all.iter().position(|lookup| !lookup.is_emitted && lookup.query == query);
        let found = variable(same.unwrap_or(all.len()));
        if same.is_none() {
            all.push(Lookup { fields, query, is_emitted: false });
        }
        let filter = match form {
            FilterForm::Among(_, part) => format!("{} IN UNNEST({found}_parts)", part(column)),
            FilterForm::Between(_) => format!("{column} BETWEEN {found}_low AND {found}_high"),
        };
        Some(if self.with_nulls.load(Relaxed) { format!("({filter} OR {column} IS NULL)") } else { filter })
    }

    /// What `render` gives, preceded by the look-ups that it asks for.
    ///
    /// Google does not say that `OR … IS NULL` still prunes, so it is kept to a branch of its own, which
    /// runs only if a key lives in the NULL partition.
    pub(super) fn around(&self, render: impl Fn() -> Result<Vec<String>>) -> Result<Vec<String>> {
        self.with_nulls.store(false, Relaxed);
        let usual = render()?;
        let first = self.all().iter().take_while(|lookup| lookup.is_emitted).count();
        let mut statements = self.assignments(first);
        if statements.is_empty() {
            return Ok(usual);
        }
        let end = self.all().len();
        let any_null = (first..end).map(|at| format!("{}.has_null", variable(at)));
        let any_null = any_null.collect::<Vec<_>>().join(" OR ");

        // A look-up whose keys depend on another one differs in this branch, and is repeated there.
        self.with_nulls.store(true, Relaxed);
        let with_nulls = render()?;
        let with_nulls = [self.assignments(end), with_nulls].concat();
        self.all().iter_mut().for_each(|lookup| lookup.is_emitted = true);
        let [usual, with_nulls] = [usual, with_nulls].map(|branch| indent(&joined(&branch)));
        statements.push(format!("IF {any_null} THEN\n{with_nulls}\nELSE\n{usual}\nEND IF"));
        Ok(statements)
    }

    fn assignments(&self, first: usize) -> Vec<String> {
        let mut statements = Vec::new();
        for (at, Lookup { fields, query, .. }) in self.all().iter().enumerate().skip(first) {
            let found = variable(at);
            statements.push(format!("SET {found} = {}", parenthesized(query)));
            statements
                .extend(fields.iter().map(|(name, _)| format!("SET {found}_{name} = ({found}).{name}")));
        }
        statements
    }

    pub(super) fn declarations(&self) -> Vec<String> {
        let mut statements = Vec::new();
        for (at, Lookup { fields, .. }) in self.all().iter().enumerate() {
            let found = variable(at);
            let fields: Vec<_> = fields.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
            statements.push(format!("DECLARE {found} STRUCT<{}, has_null BOOL>", fields.join(", ")));
            statements.extend(fields.iter().map(|field| format!("DECLARE {found}_{field}")));
        }
        statements
    }
}
