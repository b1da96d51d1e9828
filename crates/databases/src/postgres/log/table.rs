//! The source's table, as far as its log is concerned.

use mergeline_core::{
    Error, Result,
    data::{ColumnType, same_name},
    quoted,
    sink::Select,
    source::{Mapping, SourceContext},
};
use tokio_postgres::types::Type;

use crate::{
    field::{Encoding, Field, apply_mapping},
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
        types::{Described, describe},
    },
    syntax::Syntax,
};

pub(super) const DELETED: &str = "_deleted";
pub(super) const POSITION: &str = "_position";

/// The table's id and kind, whether it is logged, and whether others inherit from it. Then its generated
/// columns, and those that may have a value in rows that are older than they are.
const TABLE: &str = "
    SELECT class.oid, relkind::text, relpersistence = 'p', EXISTS (SELECT FROM pg_inherits WHERE inhparent = class.oid),
        ARRAY (SELECT attname::text FROM pg_attribute WHERE attrelid = class.oid AND attgenerated <> ''),
        ARRAY (SELECT attname::text FROM pg_attribute WHERE attrelid = class.oid
            AND (atthasdef OR atthasmissing OR attnotnull))
    FROM pg_class AS class WHERE class.oid = to_regclass($1)";

/// The table, or each of its partitions, with whether its replica identity is the whole row, or else its columns.
const IDENTITIES: &str = "
    SELECT class.oid::regclass::text, relreplident = 'f', ARRAY (
        SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
        WHERE indrelid = class.oid AND indisvalid AND indimmediate
            AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
    FROM pg_class AS class
    WHERE relkind = 'r' AND (class.oid = $1 OR class.oid IN (SELECT relid FROM pg_partition_tree($1)))";

pub(super) struct Table {
    /// As the user wrote it.
    pub name: String,
    pub id: u32,
    pub is_partitioned: bool,
    generated: Vec<String>,
    filled: Vec<String>,
}

impl Table {
    /// Finds the table, and refuses one whose changes could not be published or applied.
    pub(super) async fn inspect(client: &Client, name: &str, context: &SourceContext) -> Result<Self> {
        let row =
            client.query_typed_opt(TABLE, &[(&Postgres::table(name), Type::TEXT)]).await.map_err(failed)?;
        let Some(row) = row else {
            return Err(Error::refused(format!("the source has no table {}", quoted(name))).with_hint(
                "write it in its own letter case, and with its schema unless that is on the search_path",
            ));
        };
        let (id, kind, is_logged, has_heirs, generated, filled): (_, &str, bool, bool, _, _) =
            (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4), row.get(5));
        let problem = match kind {
            _ if !is_logged => Some("is unlogged"),
            "r" if has_heirs => Some("has tables that inherit from it"),
            "r" | "p" => None,
            _ => Some("is no table"),
        };
        if let Some(problem) = problem {
            return Err(Error::refused(format!(
                "{} {problem}, so the log does not have its changes",
                quoted(name)
            ))
            .with_hint("read it without `cdc`: by a `cursor`, or whole with `delete_missing`"));
        }
        for row in client.query_typed(IDENTITIES, &[(&id, Type::OID)]).await.map_err(failed)? {
            if !row.get::<_, bool>(1) {
                check_identity(row.get(0), &row.get::<_, Vec<String>>(2), context)?;
            }
        }
        Ok(Self { name: name.to_owned(), id, is_partitioned: kind == "p", generated, filled })
    }

    pub(super) fn sql(&self) -> String {
        Postgres::table(&self.name)
    }

    /// The columns that the log has, which lacks generated ones.
    pub(super) async fn columns(&self, client: &Client) -> Result<Vec<Described>> {
        let mut columns = describe(client, &Select::Table(self.name.clone())).await?;
        columns.retain(|column| !self.generated.contains(&column.name));
        Ok(columns)
    }

    pub(super) fn generated_warning(&self, mapping: &Mapping) -> Option<String> {
        let name = self.generated.iter().find(|name| mapping.name_of(name).is_some())?;
        Some(format!(
            "generated columns such as {} are left out, since the log does not have them",
            quoted(name)
        ))
    }

    /// The log has no rows for a column's default, and none for a new name. `known` are the columns as they were.
    pub(super) fn new_column_warning(&self, known: &[String], columns: &[Field]) -> Option<String> {
        let has_lost_one = known.iter().any(|name| columns.iter().all(|column| column.name != *name));
        let mut new = columns.iter().filter(|column| column.is_fetched && !known.contains(&column.name));
        let column = new.find(|column| has_lost_one || self.filled.contains(&column.name))?;
        Some(format!(
            "the column {} is new, and the log lacks its values in older rows; those are NULL until they change, or \
             until a run with --full-refresh",
            quoted(&column.name)
        ))
    }
}

/// The fields of a batch: those of the table's columns, and then the two that say what a row is.
pub(super) fn with_own_fields(mut fields: Vec<Field>, context: &SourceContext) -> Result<Vec<Field>> {
    fields.push(Field::new(DELETED, ColumnType::Bool, Encoding::Text));
    fields.push(Field { is_position: true, ..Field::new(POSITION, ColumnType::String, Encoding::Text) });
    apply_mapping(&mut fields, &Mapping::of(&context.spec)).map(|()| fields)
}

/// A delete has only the columns of the `identity`.
fn check_identity(table: &str, identity: &[String], context: &SourceContext) -> Result<()> {
    let make_it_full = format!("run `ALTER TABLE {table} REPLICA IDENTITY FULL`");
    if identity.is_empty() {
        return Err(Error::refused(format!(
            "{} has no replica identity, so publishing it would make the application's updates and deletes fail",
            quoted(table)
        ))
        .with_hint(format!("give it a primary key that is not deferrable, or {make_it_full}")));
    }
    let mapping = Mapping::of(&context.spec);
    let given = identity.iter().map(String::as_str).chain([POSITION]);
    let given: Vec<String> = given.filter_map(|name| mapping.name_of(name)).collect();
    match context.required.iter().find(|name| !given.iter().any(|given| same_name(given, name))) {
        None => Ok(()),
        Some(name) => Err(Error::refused(format!(
            "the strategy needs {} in every row, but the log's deletes from {} lack it",
            quoted(name),
            quoted(table)
        ))
        .with_hint(format!("go by the table's own primary key and by `{POSITION}`, or {make_it_full}"))),
    }
}
