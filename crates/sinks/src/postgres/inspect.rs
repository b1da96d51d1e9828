//! The tables of a PostgreSQL database, in our types.

use std::collections::BTreeMap;

use mergeline_core::{
    plan::Index,
    sink::{Relation, RelationKind},
};
use tokio_postgres::{Client, Error, types::Type};

use super::types;

/// One row for each relation that exists. Generated columns are left out, since they cannot be written.
/// A domain counts as its base type, whose limits it has too.
const RELATIONS: &str = "
    SELECT wanted.at, class.relkind IN ('r', 'p'), columns.*, indexes.*, class.relkind = 'p', (
        SELECT array_agg(conrelid::regclass::text ORDER BY oid) FROM pg_constraint
        WHERE confrelid = class.oid AND confdeltype IN ('c', 'n', 'd')
    )
    FROM unnest($1) WITH ORDINALITY AS wanted (name, at)
    JOIN pg_class AS class ON class.oid = to_regclass(wanted.name)
    CROSS JOIN LATERAL (
        SELECT array_agg(attname::text ORDER BY attnum),
            array_agg(CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod)
                ELSE format_type(atttypid, atttypmod) END ORDER BY attnum),
            array_agg(attnotnull ORDER BY attnum),
            array_agg(col_description(attrelid, attnum) ORDER BY attnum)
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ) AS columns
    CROSS JOIN LATERAL (
        SELECT array_agg(indisunique ORDER BY indexrelid), array_agg((
            SELECT json_agg(coalesce(attname, '') ORDER BY place)
            FROM unnest(indkey::smallint[]) WITH ORDINALITY AS part (number, place)
            LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
            WHERE place <= indnkeyatts
        )::text ORDER BY indexrelid)
        FROM pg_index WHERE indrelid = class.oid AND indisvalid AND indpred IS NULL
    ) AS indexes";

/// The relations among the quoted `names`, by their place in it.
pub(super) async fn relations(client: &Client, names: &[String]) -> Result<BTreeMap<usize, Relation>, Error> {
    let mut found = BTreeMap::new();
    for row in client.query_typed(RELATIONS, &[(&names, Type::TEXT_ARRAY)]).await? {
        let texts =
            |at: usize| row.try_get::<_, Option<Vec<Option<String>>>>(at).map(Option::unwrap_or_default);
        let flags = |at: usize| row.try_get::<_, Option<Vec<bool>>>(at).map(Option::unwrap_or_default);
        let mut relation = Relation::new(RelationKind::View, Vec::new());
        if row.try_get(1)? {
            relation.kind = RelationKind::Table;
            relation.is_split = row.try_get(8)?;
            relation.dependants = texts(9)?.into_iter().flatten().collect();
            let columns = texts(2)?.into_iter().flatten().zip(texts(3)?.into_iter().flatten());
            for (((name, native), not_null), comment) in columns.zip(flags(4)?).zip(texts(5)?) {
                relation.not_null.extend(not_null.then(|| name.clone()));
                relation.columns.push(types::column(name, &native, comment.as_deref()));
            }
            for (unique, parts) in flags(6)?.into_iter().zip(texts(7)?.into_iter().flatten()) {
                relation.indexes.push(Index::new(serde_json::from_str(&parts).unwrap_or_default(), unique));
            }
        }
        found.insert(row.try_get::<_, i64>(0)? as usize - 1, relation);
    }
    Ok(found)
}
