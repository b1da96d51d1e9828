//! The source's table, as far as its log is concerned.

use std::collections::BTreeMap;

use mergeline_core::{
    Error, Result,
    data::{ColumnType, same_name},
    quoted,
    sink::Select,
    source::{Mapping, SourceContext},
};
use tokio_postgres::types::Type;

use super::{
    identity,
    position::{DELETED, POSITION},
};
use crate::{
    field::{Encoding, Field, apply_mapping},
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
        types::{Described, describe},
    },
    syntax::Syntax,
};

/// The table's id and kind, whether it is logged, and whether others inherit from it. Then its generated columns,
/// those that may have a value in rows that are older than they are, and the names and definitions of all.
const TABLE: &str = "
    SELECT class.oid, relkind::text, relpersistence = 'p', EXISTS (SELECT FROM pg_inherits WHERE inhparent = class.oid),
        coalesce(array_agg(attname::text) FILTER (WHERE attgenerated <> ''), '{}'),
        coalesce(array_agg(attname::text) FILTER (WHERE atthasdef OR atthasmissing OR attnotnull), '{}'),
        array_agg(attname::text), array_agg(attnum || ' ' || format_type(atttypid, atttypmod))
    FROM pg_class AS class JOIN pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
    WHERE class.oid = to_regclass($1) GROUP BY class.oid, relkind, relpersistence";

pub(super) struct Table {
    /// As the user wrote it.
    pub name: String,
    pub id: u32,
    pub is_partitioned: bool,
    /// Each column's number and type, by its name.
    pub definitions: BTreeMap<String, String>,
    is_key_unique: bool,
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
        let definitions: BTreeMap<_, _> =
            row.get::<_, Vec<String>>(6).into_iter().zip(row.get::<_, Vec<String>>(7)).collect();
        if let Some(own) =
            [DELETED, POSITION].into_iter().find(|own| definitions.keys().any(|name| same_name(name, own)))
        {
            return Err(Error::refused(format!(
                "{} has a column `{own}`, which is the name of one that `cdc` adds",
                quoted(name)
            ))
            .with_hint("rename that column there, or read the table by a `cursor`"));
        }
        let is_key_unique = identity::check(client, name, id, context).await?;
        Ok(Self {
            name: name.to_owned(),
            id,
            is_partitioned: kind == "p",
            definitions,
            is_key_unique,
            generated,
            filled,
        })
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

    /// What the user should know before relying on the log.
    pub(super) fn first_warnings(&self, context: &SourceContext) -> impl Iterator<Item = String> {
        let mapping = Mapping::of(&context.spec);
        let generated = self.generated.iter().find(|name| mapping.name_of(name).is_some()).map(|name| {
            format!(
                "generated columns such as {} are left out, since the log does not have them",
                quoted(name)
            )
        });
        let not_unique = (!self.is_key_unique).then(|| {
            "no unique index backs the key in the source; if two rows there ever share one, even within a statement, \
             the target may lose both".to_owned()
        });
        generated.into_iter().chain(not_unique)
    }

    /// The log has no rows for what `ALTER TABLE` does to values. `known` are the definitions as they were.
    pub(super) fn drift_warnings(
        &self,
        known: &BTreeMap<String, String>,
        context: &SourceContext,
    ) -> impl Iterator<Item = String> {
        let mapping = Mapping::of(&context.spec);
        let has_lost_one = known.keys().any(|name| !self.definitions.contains_key(name));
        let read = self
            .definitions
            .iter()
            .filter(move |(name, _)| mapping.name_of(name).is_some() && !self.generated.contains(name));
        read.filter_map(move |(name, definition)| {
            let (what, effect) = match known.get(name) {
                None if has_lost_one || self.filled.contains(name) => ("is new", "are NULL"),
                Some(old) if old != definition => ("was retyped or made again", "stay as they were"),
                _ => return None,
            };
            Some(format!(
                "the column {} {what}, and the log lacks its values in older rows; those {effect} until they change, or \
                 until a run with --full-refresh",
                quoted(name)
            ))
        })
    }
}

/// The fields of a batch: those of the table's columns, and then the two that say what a row is.
pub(super) fn with_own_fields(mut fields: Vec<Field>, context: &SourceContext) -> Result<Vec<Field>> {
    fields.push(Field::new(DELETED, ColumnType::Bool, Encoding::Text));
    fields.push(Field { is_position: true, ..Field::new(POSITION, ColumnType::String, Encoding::Text) });
    apply_mapping(&mut fields, &Mapping::of(&context.spec)).map(|()| fields)
}
