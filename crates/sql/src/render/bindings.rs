//! What a plan's column names mean at one place in a statement.

use mergeline_core::{Error, Result, data::Column, quoted};

use crate::Dialect;

/// The columns of a row, each with the SQL that gives its value.
#[derive(Debug, Clone, Default)]
pub struct Bindings(pub(super) Vec<(Column, String)>);

impl Bindings {
    /// The columns of the relation called `alias`.
    pub fn of(dialect: &dyn Dialect, alias: &str, columns: &[Column]) -> Self {
        let values = columns.iter().map(|column| format!("{alias}.{}", dialect.identifier(&column.name)));
        Self(columns.iter().cloned().zip(values).collect())
    }

    /// The column `name`, and its SQL.
    pub fn get(&self, name: &str) -> Result<(&Column, &str)> {
        let found = self.0.iter().find(|(column, _)| column.name == name);
        found.map(|(column, sql)| (column, sql.as_str())).ok_or_else(|| {
            Error::fatal(format!("the strategy's plan uses the column {}, which its rows lack", quoted(name)))
        })
    }

    /// The SQL of the column `name`.
    pub fn sql(&self, name: &str) -> Result<&str> {
        self.get(name).map(|(_, sql)| sql)
    }

    /// The condition that the `key` columns are equal here and in `other`.
    pub fn matches(&self, other: &Self, key: &[String]) -> Result<String> {
        let terms = key.iter().map(|name| Ok(format!("{} = {}", self.sql(name)?, other.sql(name)?)));
        Ok(terms.collect::<Result<Vec<_>>>()?.join(" AND "))
    }

    pub(super) fn named(&self, names: &[String]) -> Result<Vec<(Column, String)>> {
        names
            .iter()
            .map(|name| self.get(name).map(|(column, sql)| (column.clone(), sql.to_owned())))
            .collect()
    }

    pub(super) fn each_sql(&self, names: &[String]) -> Result<Vec<String>> {
        names.iter().map(|name| self.sql(name).map(str::to_owned)).collect()
    }
}
