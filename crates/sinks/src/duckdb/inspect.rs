//! The tables of a DuckDB file, in our types.

use std::collections::BTreeSet;

use mergeline_clients::duckdb::{Connection, types};
use mergeline_core::{
    Result,
    data::{Value, same_name},
    sink::{Catalog, Relation, RelationKind},
};
use mergeline_sql::{Dialect, comma_list};

use super::dialect::DuckDbDialect;

/// The dialect for a session that has asked for `names`, after what `known` says.
pub(super) fn dialect(db: &mut Connection, known: &DuckDbDialect, names: &[String]) -> Result<DuckDbDialect> {
    let sql = "SELECT current_database(), lower(database_name), lower(database_name) IN \
        (SELECT lower(schema_name) FROM duckdb_schemas() WHERE database_name = current_database()) \
        FROM duckdb_databases()";
    let mut dialect = known.clone();
    for row in db.rows(sql)? {
        let [current, Value::String(database), is_also_schema] = &row[..] else { continue };
        let mut schemas = names.iter().filter_map(|name| Some(name.split_once('.')?.0));
        if *is_also_schema == Value::Bool(true) || schemas.any(|schema| same_name(schema, database)) {
            dialect.ambiguous_schemas.insert(database.clone());
        }
        dialect.database = current.to_string();
    }
    Ok(dialect)
}

pub(super) fn catalog(db: &mut Connection, dialect: &DuckDbDialect, names: &[String]) -> Result<Catalog> {
    let last_parts = names.iter().map(|name| dialect.string(name.rsplit('.').next().unwrap_or(name)));
    let wanted = comma_list(last_parts);
    let [tables, views] = ["table", "view"].map(|kind| {
        format!(
            "SELECT schema_name, {kind}_name, '{kind}', schema_name = current_schema(), \
             contains(sql, 'GENERATED ALWAYS') FROM duckdb_{kind}s() \
             WHERE database_name = current_database() AND lower({kind}_name) IN (SELECT lower(unnest([{wanted}])))"
        )
    });
    let mut catalog = Catalog::new();
    for row in db.rows(&format!("{tables} UNION ALL {views}"))? {
        let [schema, table, kind, is_default, may_generate] = &row[..] else { continue };
        let (schema, table) = (schema.to_string(), table.to_string());
        let meant = names.iter().filter(|name| {
            same_name(name, &format!("{schema}.{table}"))
                || (*is_default == Value::Bool(true) && same_name(name, &table))
        });
        for name in meant {
            let mut relation = match kind.as_str() {
                Some("table") => describe(db, &dialect.table(name))?,
                _ => Relation::new(RelationKind::View, Vec::new()),
            };
            if *may_generate == Value::Bool(true) {
                // `DESCRIBE` shows only a default, while the catalog shows a generated value as one too.
                let computed = computed_columns(db, dialect, &schema, &table)?;
                relation
                    .columns
                    .retain(|c| !computed.contains(&c.name) || relation.defaults.contains(&c.name));
            }
            catalog.insert(name.clone(), relation);
        }
    }
    Ok(catalog)
}

/// The columns of a table or a query.
pub(super) fn describe(db: &mut Connection, what: &str) -> Result<Relation> {
    let mut relation = Relation::new(RelationKind::Table, Vec::new());
    for row in db.rows(&format!("DESCRIBE {what}"))? {
        let [name, ty, is_nullable, _key, default, ..] = &row[..] else { continue };
        relation.columns.push(types::column(name.to_string(), &ty.to_string()));
        relation.not_null.extend((is_nullable.as_str() == Some("NO")).then(|| name.to_string()));
        relation.defaults.extend(default.as_str().filter(|sql| *sql != "NULL").map(|_| name.to_string()));
    }
    Ok(relation)
}

/// The columns that have a default or are generated.
fn computed_columns(
    db: &mut Connection,
    dialect: &DuckDbDialect,
    schema: &str,
    table: &str,
) -> Result<BTreeSet<String>> {
    let rows = db.rows(&format!(
        "SELECT column_name FROM duckdb_columns() WHERE database_name = current_database() \
         AND schema_name = {} AND table_name = {} AND column_default <> 'NULL'",
        dialect.string(schema),
        dialect.string(table)
    ))?;
    Ok(rows.iter().flatten().map(Value::to_string).collect())
}
