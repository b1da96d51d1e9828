//! DuckDB's SQL.

use mergeline_core::{
    data::{Column, ColumnType},
    plan::{Index, Table},
};

use super::types;
use mergeline_sql::{Dialect, MergeParts, Style, TransactionalDialect, Upsert, comma_list, hex};

const NEWER: &str = "_ml_newer";

pub(super) struct DuckDbDialect;

impl Dialect for DuckDbDialect {
    fn style(&self) -> Style {
        Style { ignores_nulls: true, ..Style::default() }
    }

    fn has_filtering_joins(&self) -> bool {
        true
    }

    fn type_name(&self, ty: &ColumnType) -> String {
        types::name(ty)
    }

    fn staged(&self, name: &str, _: &[Column]) -> String {
        format!("temp.main.{}", self.identifier(name))
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        format!("unhex('{}')", hex(bytes))
    }

    fn epoch_seconds(&self, sql: &str, _: &ColumnType) -> String {
        // Division rounds towards zero, so move every instant above it first.
        format!("((epoch_us({sql}) + 100000000000000000) // 1000000 - 100000000000)")
    }

    fn quotient(&self, dividend: &str, divisor: i64) -> String {
        format!("({dividend} // {divisor})")
    }

    /// `hash` is quicker, but may change with DuckDB's version.
    fn row_hash(&self, values: &[(Column, String)]) -> String {
        let texts = comma_list(values.iter().map(|(_, sql)| self.as_text(sql)));
        format!("CAST(md5_number(CAST([{texts}] AS VARCHAR)) & 4294967295 AS BIGINT)")
    }

    fn as_text(&self, sql: &str) -> String {
        format!("CAST({sql} AS VARCHAR)")
    }

    fn try_cast(&self, sql: &str, _: &Column, to: &Column) -> String {
        format!("TRY_CAST({sql} AS {})", self.column_type(to))
    }

    /// Even a constant gets its type, since results are decoded by their Arrow type.
    fn for_reading(&self, sql: &str, column: &Column) -> String {
        format!("CAST({sql} AS {})", self.type_name(&column.ty))
    }
}

impl TransactionalDialect for DuckDbDialect {
    /// The file's lock excludes other processes, and the runner other threads.
    fn begin(&self, _: &str) -> Vec<String> {
        vec!["BEGIN".into()]
    }

    fn prepare_namespace(&self, target: &str) -> Option<String> {
        target
            .rsplit_once('.')
            .map(|(schema, _)| format!("CREATE SCHEMA IF NOT EXISTS {}", self.table(schema)))
    }

    /// Its joins use no index, and its scans skip blocks by their least and greatest values.
    fn create_index(&self, _: &Table, _: &Index, _: &str) -> Option<String> {
        None
    }

    /// A delete and an insert are several times as fast as `MERGE`, which updates column by column.
    fn upsert(&self, merge: &MergeParts<'_>) -> Upsert {
        let MergeParts { table, source, on, .. } = merge;
        let insert =
            format!("INSERT INTO {table} ({})\nSELECT {}\nFROM {source} AS s", merge.columns(), merge.row());
        let delete = self.delete_matches(merge);
        if !merge.can_lose() {
            return Upsert { before: vec![delete], writes: vec![insert], after: Vec::new() };
        }
        // The rows that survive the delete outrank the incoming ones. An anti-join to the table itself
        // would copy the batch's whole rows into a hash table; to these few keys, they just stream past.
        let (keys, newer) = (merge.values("t", &merge.target.key), self.staged(NEWER, &[]));
        let find = format!(
            "CREATE TEMP TABLE {} AS\nSELECT {keys}\nFROM {table} AS t\nSEMI JOIN {source} AS s ON {on}",
            self.identifier(NEWER)
        );
        Upsert {
            before: vec![delete, find],
            writes: vec![format!("{insert}\nANTI JOIN {newer} AS t ON {on}")],
            after: vec![format!("DROP TABLE {newer}")],
        }
    }
}
