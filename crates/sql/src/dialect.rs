//! How one engine spells things. The defaults are standard SQL.

use mergeline_core::{
    Result,
    data::{Column, ColumnType, Value, text},
    plan::Table,
};

use super::unsupported;

/// Choices between statements that mean the same.
#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    /// Anti-joins as `LEFT JOIN … IS NULL` instead of `NOT EXISTS`.
    pub anti_join_as_left_join: bool,
    /// Semi-joins as `IN (SELECT …)` instead of `EXISTS`, where there is no further condition.
    pub semi_join_as_in: bool,
    /// Whether `FIRST_VALUE(x IGNORE NULLS)` exists.
    pub ignores_nulls: bool,
}

/// Every `sql` argument is an expression that needs no parentheses, and so must every result be.
pub trait Dialect: Send + Sync {
    fn style(&self) -> Style;

    /// The type that this sink chooses for `ty`.
    fn type_name(&self, ty: &ColumnType) -> String;

    /// What to put after `FROM` to read the table staged under `name`.
    fn staged(&self, name: &str, columns: &[Column]) -> String;

    fn bytes(&self, bytes: &[u8]) -> String;

    /// A timestamp or datetime as whole seconds since 1970, rounded down.
    fn epoch_seconds(&self, sql: &str, ty: &ColumnType) -> String;

    /// An `int64` in `0..2³²` that depends on all of `values`.
    fn row_hash(&self, values: &[(Column, String)]) -> String;

    /// JSON, an array or a struct as text, which can be compared and sorted.
    fn as_text(&self, sql: &str) -> String;

    /// Whether `SEMI JOIN` and `ANTI JOIN` exist. They plan far better than a correlated subquery.
    fn has_filtering_joins(&self) -> bool {
        false
    }

    fn identifier(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// A literal that no character of `text` can end.
    fn string(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    fn table(&self, name: &str) -> String {
        name.split('.').map(|part| self.identifier(part)).collect::<Vec<_>>().join(".")
    }

    fn column_type(&self, column: &Column) -> String {
        column.native.as_ref().map_or_else(|| self.type_name(&column.ty), |native| native.name.clone())
    }

    fn null(&self, column: &Column) -> String {
        format!("CAST(NULL AS {})", self.column_type(column))
    }

    /// A constant of a type that has no syntax of its own, from its text.
    fn typed_literal(&self, text: &str, ty: &ColumnType) -> String {
        format!("CAST({} AS {})", self.string(text), self.type_name(ty))
    }

    fn literal(&self, value: &Value) -> Result<String> {
        let moment = |micros: i64| {
            let mut out = String::new();
            text::write_datetime(&mut out, micros, ' ');
            out
        };
        let (text, ty) = match value {
            Value::Null => return Ok("NULL".into()),
            Value::Bool(flag) => return Ok(flag.to_string().to_uppercase()),
            Value::Int64(n) => return Ok(n.to_string()),
            Value::String(text) => return Ok(self.string(text)),
            Value::Bytes(bytes) => return Ok(self.bytes(bytes)),
            Value::Float64(_) => (value.to_string(), ColumnType::Float64),
            Value::Numeric(_) => (value.to_string(), ColumnType::Numeric),
            Value::Date(_) => (value.to_string(), ColumnType::Date),
            Value::Time(_) => (value.to_string(), ColumnType::Time),
            Value::Datetime(micros) => (moment(*micros), ColumnType::Datetime),
            Value::Timestamp(micros) => (moment(*micros) + "+00", ColumnType::Timestamp),
            _ => return Err(unsupported(value)),
        };
        Ok(self.typed_literal(&text, &ty))
    }

    fn commit_time(&self) -> String {
        "CURRENT_TIMESTAMP".into()
    }

    /// The quotient of two integers that are not negative, rounded down.
    fn quotient(&self, dividend: &str, divisor: i64) -> String {
        format!("({dividend} / {divisor})")
    }

    /// `sql` in a form that sorts as it does on every sink.
    fn sortable(&self, sql: &str, column: &Column) -> String {
        if column.ty.is_comparable() { sql.to_owned() } else { self.as_text(sql) }
    }

    /// Whether two values differ, where NULL is the same as NULL.
    fn differs(&self, a: &str, b: &str) -> String {
        format!("{a} IS DISTINCT FROM {b}")
    }

    fn cast(&self, sql: &str, from: &Column, to: &Column) -> String {
        let name = self.column_type(to);
        if self.column_type(from) == name { sql.to_owned() } else { format!("CAST({sql} AS {name})") }
    }

    /// Like [`cast`](Self::cast), but NULL where that would fail, if the engine can do so.
    fn try_cast(&self, sql: &str, from: &Column, to: &Column) -> String {
        self.cast(sql, from, to)
    }

    /// Whether [`cast`](Self::cast) would fail, or give a value that does not cast back to the same.
    fn misfit(&self, sql: &str, from: &Column, to: &Column) -> String {
        if self.column_type(from) == self.column_type(to) {
            return "FALSE".into();
        }
        let converted = self.try_cast(sql, from, to);
        // One value has many spellings, so text is only tested for digits that a cast would round away.
        let (original, returned) = match (&from.ty, &to.ty) {
            (ColumnType::String, ColumnType::Int64 | ColumnType::Numeric) => {
                let float = Column::new("", ColumnType::Float64);
                (self.try_cast(sql, from, &float), self.cast(&converted, to, &float))
            }
            (ColumnType::String, other) if *other != ColumnType::String => {
                return format!("({sql} IS NOT NULL AND ({converted} IS NULL{}))", unless_iso(sql, other));
            }
            _ => (self.sortable(sql, from), self.sortable(&self.try_cast(&converted, to, from), from)),
        };
        format!("({sql} IS NOT NULL AND NOT COALESCE({returned} = {original}, FALSE))")
    }

    /// `sql` in the form in which the sink decodes a value of `column`.
    fn for_reading(&self, sql: &str, column: &Column) -> String {
        self.cast(sql, column, &Column::new("", column.ty.clone()))
    }

    /// A condition that every row meets, for a scan of the partitioned `table` that nothing prunes.
    /// `column` is the partition column.
    fn unpruned_filter(&self, _table: &Table, _column: &str) -> Option<String> {
        None
    }

    /// A condition on `column`, the partition column of `table`, that at least every row meets whose
    /// `key` is among the rows of the query `keys`. It lets a semi-join prune partitions.
    fn locate(&self, _table: &Table, _column: &str, _key: &[String], _keys: &str) -> Option<String> {
        None
    }
}

/// Further ways for the text `sql` not to fit a `ty`. Engines would guess at `01/02/2025`, and drop a
/// time or a zone that the type has no room for.
fn unless_iso(sql: &str, ty: &ColumnType) -> String {
    let (shape, zones): (&str, &[&str]) = match ty {
        ColumnType::Date => ("____-__-__", &[]),
        ColumnType::Timestamp => ("____-__-__%", &[]),
        ColumnType::Datetime => ("____-__-__%", &["%+%", "%:%-%", "%Z", "%UTC"]),
        ColumnType::Time => ("__:__%", &["%+%", "%-%", "%Z", "%UTC"]),
        _ => return String::new(),
    };
    zones.iter().fold(format!(" OR {sql} NOT LIKE '{shape}'"), |tests, zone| {
        format!("{tests} OR {sql} LIKE '{zone}'")
    })
}
