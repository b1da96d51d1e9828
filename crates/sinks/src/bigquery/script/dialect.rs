//! How GoogleSQL spells things.

use std::collections::{BTreeMap, BTreeSet};

use mergeline_core::{
    Result,
    data::{Column, ColumnType},
    plan::{Query, Table},
};

use super::{convert, lookup::Lookups};
use crate::{
    bigquery::{
        api::TableInfo,
        config::Config,
        names::{self, TableId},
        schema::{type_name, value_type},
        staging::{ITEMS, packed},
    },
    sql::{Dialect, Renderer, Style, comma_list, parenthesized},
};

/// What a session has learnt that changes its SQL.
#[derive(Default)]
pub(in crate::bigquery) struct Known {
    /// The relations that it has seen, by the names under which they were asked for.
    pub tables: BTreeMap<String, TableInfo>,
    /// The tables that it has staged from a query. Their columns are not [`packed`].
    pub selections: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(in crate::bigquery) struct GoogleSql<'a> {
    pub(super) config: &'a Config,
    pub(super) known: &'a Known,
    /// Only a script has variables to look keys up into.
    pub(super) lookups: Option<&'a Lookups>,
}

impl<'a> GoogleSql<'a> {
    pub(in crate::bigquery) fn new(config: &'a Config, known: &'a Known) -> Self {
        Self { config, known, lookups: None }
    }

    pub(super) fn path(&self, name: &str) -> String {
        TableId::new(self.config, name).sql()
    }

    /// The column on which every statement must filter the table `name`.
    pub(super) fn required_filter(&self, name: &str) -> Option<&str> {
        self.known.tables.get(name)?.required_filter()
    }

    /// The copy of a `table:` or `sql:` source. It has stored each NULL array as an empty one, which a
    /// partial update would write over the row's own.
    fn selection(&self, name: &str, columns: &[Column]) -> String {
        let arrays = columns.iter().filter(|column| matches!(column.ty, ColumnType::Array(_)));
        let restored = comma_list(arrays.map(|column| {
            let name = names::identifier(&column.name);
            format!("IF(ARRAY_LENGTH(copied.{name}) = 0, NULL, copied.{name}) AS {name}")
        }));
        match restored.is_empty() {
            true => self.path(name),
            false => {
                parenthesized(&format!("SELECT * REPLACE ({restored})\nFROM {} AS copied", self.path(name)))
            }
        }
    }

    pub(in crate::bigquery) fn exists(&self, query: &Query) -> Result<String> {
        Ok(format!("EXISTS {}", parenthesized(&Renderer::new(self).query(query)?)))
    }
}

/// A condition that meets `require_partition_filter` and keeps every row.
pub(super) fn every_partition(column: &str) -> String {
    format!("({column} IS NULL OR {column} IS NOT NULL)")
}

impl Dialect for GoogleSql<'_> {
    fn style(&self) -> Style {
        Style { anti_join_as_left_join: true, semi_join_as_in: false, ignores_nulls: true }
    }

    fn type_name(&self, ty: &ColumnType) -> String {
        type_name(ty)
    }

    fn column_type(&self, column: &Column) -> String {
        value_type(column)
    }

    fn identifier(&self, name: &str) -> String {
        names::identifier(name)
    }

    /// Filters on the outside are pushed into the subquery, and prune as they would without it.
    fn table(&self, name: &str) -> String {
        let path = self.path(name);
        let Some(column) = self.required_filter(name) else { return path };
        let filter = every_partition(&format!("whole.{}", names::identifier(column)));
        format!("(SELECT * FROM {path} AS whole WHERE {filter})")
    }

    fn staged(&self, name: &str, columns: &[Column]) -> String {
        if self.known.selections.contains(name) {
            return self.selection(name, columns);
        }
        let packed = packed(columns);
        let is_plain =
            |(packed, column): (&Column, &Column)| packed.name == column.name && packed.ty == column.ty;
        if packed.iter().zip(columns).all(is_plain) {
            return self.path(name);
        }
        let unpack = |(packed, column): (&Column, &Column)| {
            let (sql, plain) =
                (format!("packed.{}", names::identifier(&packed.name)), Column::new("", column.ty.clone()));
            let value = match (&packed.ty, &column.ty) {
                _ if is_plain((packed, column)) => return sql,
                (ColumnType::Struct(wrapper), ColumnType::Array(_)) => {
                    convert::unless_null(&sql, &convert::cast(&format!("{sql}.{ITEMS}"), &wrapper[0], &plain))
                }
                _ => convert::cast(&sql, packed, &plain),
            };
            format!("{value} AS {}", names::identifier(&column.name))
        };
        let values = comma_list(packed.iter().zip(columns).map(unpack));
        parenthesized(&format!("SELECT {values}\nFROM {} AS packed", self.path(name)))
    }

    fn string(&self, text: &str) -> String {
        names::string(text)
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        format!("b'{}'", bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
    }

    fn typed_literal(&self, text: &str, ty: &ColumnType) -> String {
        match ty {
            ColumnType::Float64 => format!("CAST({} AS FLOAT64)", names::string(text)),
            _ => format!("{} {}", type_name(ty), names::string(text)),
        }
    }

    fn commit_time(&self) -> String {
        "CURRENT_TIMESTAMP()".into()
    }

    fn epoch_seconds(&self, sql: &str, ty: &ColumnType) -> String {
        match ty {
            ColumnType::Timestamp => format!("UNIX_SECONDS({sql})"),
            _ => format!("UNIX_SECONDS(TIMESTAMP({sql}))"),
        }
    }

    fn quotient(&self, dividend: &str, divisor: i64) -> String {
        format!("DIV({dividend}, {divisor})")
    }

    fn row_hash(&self, values: &[(Column, String)]) -> String {
        let fields = values.iter().enumerate().map(|(at, (_, sql))| format!("{sql} AS c{at}"));
        format!("(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({}))) & {})", comma_list(fields), u32::MAX)
    }

    fn as_text(&self, sql: &str) -> String {
        format!("TO_JSON_STRING({sql})")
    }

    fn sortable(&self, sql: &str, column: &Column) -> String {
        let has_order = column.ty.is_comparable() && value_type(column) != "GEOGRAPHY";
        if has_order { sql.to_owned() } else { convert::unless_null(sql, &self.as_text(sql)) }
    }

    fn cast(&self, sql: &str, from: &Column, to: &Column) -> String {
        convert::cast(sql, from, to)
    }

    fn misfit(&self, sql: &str, from: &Column, to: &Column) -> String {
        convert::misfit(sql, from, to)
    }

    /// Every result comes as text, whatever its type.
    fn for_reading(&self, sql: &str, _column: &Column) -> String {
        sql.to_owned()
    }

    fn locate(&self, table: &Table, column: &str, key: &[String], keys: &str) -> Option<String> {
        self.lookups?.filter(self, table, column, key, keys)
    }
}
