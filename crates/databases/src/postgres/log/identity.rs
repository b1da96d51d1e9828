//! Whether the log says enough of a table's rows to find each in the target.

use mergeline_core::{
    Error, Result,
    data::same_name,
    quoted,
    source::{Mapping, SourceContext},
};
use tokio_postgres::types::Type;

use super::position::POSITION;
use crate::postgres::client::{Client, failed};

/// The table, or each of its partitions, with whether its replica identity is the whole row, or else its columns.
const IDENTITIES: &str = "
    SELECT class.oid::regclass::text, relreplident = 'f', ARRAY (
        SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
        WHERE indrelid = class.oid AND indisvalid AND indimmediate
            AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
    FROM pg_class AS class
    WHERE relkind = 'r' AND (class.oid = $1 OR class.oid IN (SELECT relid FROM pg_partition_tree($1)))";

/// The columns of each unique index that covers all rows, and whether it holds after each row.
const UNIQUE_INDEXES: &str = "
    SELECT ARRAY (SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])),
        indimmediate
    FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL";

/// Refuses the table `name`, which has this `id`, unless its changes can be published and applied. Says whether
/// no two of its rows can ever have one key, if the strategy has a key.
pub(super) async fn check(client: &Client, name: &str, id: u32, context: &SourceContext) -> Result<bool> {
    let mapping = Mapping::of(&context.spec);
    let mut are_immediate = Vec::new();
    for index in client.query_typed(UNIQUE_INDEXES, &[(&id, Type::OID)]).await.map_err(failed)? {
        let mut columns = index.get::<_, Vec<&str>>(0).into_iter().map(|name| mapping.name_of(name));
        if columns.all(|name| name.is_some_and(|name| context.key.iter().any(|key| same_name(key, &name)))) {
            are_immediate.push(index.get::<_, bool>(1));
        }
    }
    // With `SET id = id + 1`, each row's change would delete the row before it.
    if !are_immediate.is_empty() && !are_immediate.contains(&true) {
        return Err(Error::refused(format!(
            "the key of {} is deferrable, so the log may show two rows with one key",
            quoted(name)
        ))
        .with_hint("go by a key that is not, or read the table whole with `delete_missing`"));
    }
    for table in client.query_typed(IDENTITIES, &[(&id, Type::OID)]).await.map_err(failed)? {
        if !table.get::<_, bool>(1) {
            check_identity(table.get(0), &table.get::<_, Vec<String>>(2), context)?;
        }
    }
    Ok(context.key.is_empty() || !are_immediate.is_empty())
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
