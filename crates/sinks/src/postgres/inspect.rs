//! The tables of a PostgreSQL database, in our types. One query sees them all at one moment.

use mergeline_core::{
    plan::Index,
    sink::{Relation, RelationKind},
};
use tokio_postgres::{
    Client, Error, Row,
    types::{FromSqlOwned, Type},
};

use super::types;

/// One row for each relation that exists. Generated columns are left out, since they cannot be written.
/// A domain counts as its base type, whose limits it has too. Row-level security hides nothing from a
/// role that has a policy of plain `true` for all commands, and none that restricts it.
const RELATIONS: &str = "
    SELECT wanted.at, class.relkind IN ('r', 'p') AS is_table, class.relkind = 'p' AS is_split,
        class.reltuples, columns.*, indexes.*, (
            SELECT array_agg(conrelid::regclass::text ORDER BY oid) FROM pg_constraint
            WHERE confrelid = class.oid AND confdeltype IN ('c', 'n', 'd')
        ) AS dependants,
        row_security_active(class.oid) AND (
            SELECT bool_and(polpermissive) AND bool_or(polcmd = '*' AND pg_get_expr(polqual, polrelid) = 'true')
            FROM pg_policy, unnest(polroles) AS role
            WHERE polrelid = class.oid AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        ) IS NOT TRUE AS hides_rows
    FROM unnest($1) WITH ORDINALITY AS wanted (name, at)
    JOIN pg_class AS class ON class.oid = to_regclass(wanted.name)
    CROSS JOIN LATERAL (
        SELECT array_agg(attname::text ORDER BY attnum) AS names,
            array_agg(CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod)
                ELSE format_type(atttypid, atttypmod) END ORDER BY attnum) AS types,
            array_agg(col_description(attrelid, attnum) ORDER BY attnum) AS comments,
            array_agg(attname::text ORDER BY attnum) FILTER (WHERE attnotnull OR typnotnull) AS not_null,
            array_agg(attname::text ORDER BY attnum)
                FILTER (WHERE atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL) AS defaults
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ) AS columns
    CROSS JOIN LATERAL (
        SELECT array_agg(indisunique ORDER BY indexrelid) AS are_unique, array_agg((
            SELECT json_agg(coalesce(attname, '') ORDER BY place)
            FROM unnest(indkey::smallint[]) WITH ORDINALITY AS part (number, place)
            LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
            WHERE place <= indnkeyatts
        )::text ORDER BY indexrelid) AS index_columns
        FROM pg_index WHERE indrelid = class.oid AND indisvalid AND indpred IS NULL
    ) AS indexes";

pub(super) struct Found {
    /// Its place among the names that were asked for.
    pub place: usize,
    pub relation: Relation,
    /// Whether row-level security may hide some of its rows from this role.
    pub hides_rows: bool,
    /// How many rows it had when it was last analyzed, or -1.
    pub rows: f32,
}

/// The relations among the quoted `names`.
pub(super) async fn relations(client: &Client, names: &[String]) -> Result<Vec<Found>, Error> {
    let rows = client.query_typed(RELATIONS, &[(&names, Type::TEXT_ARRAY)]).await?;
    rows.iter().map(found).collect()
}

fn found(row: &Row) -> Result<Found, Error> {
    let relation =
        if row.try_get("is_table")? { table(row)? } else { Relation::new(RelationKind::View, Vec::new()) };
    Ok(Found {
        place: row.try_get::<_, i64>("at")? as usize - 1,
        relation,
        hides_rows: row.try_get("hides_rows")?,
        rows: row.try_get("reltuples")?,
    })
}

fn table(row: &Row) -> Result<Relation, Error> {
    let columns = list(row, "names")?.into_iter().zip(list::<String>(row, "types")?);
    let columns = (columns.zip(list::<Option<String>>(row, "comments")?))
        .map(|((name, native), comment)| types::column(name, &native, comment.as_deref()));
    let indexes = (list::<String>(row, "index_columns")?.into_iter().zip(list(row, "are_unique")?))
        .map(|(names, unique)| Index::new(serde_json::from_str(&names).unwrap_or_default(), unique));
    let mut relation = Relation::new(RelationKind::Table, columns.collect());
    relation.indexes = indexes.collect();
    relation.not_null = list(row, "not_null")?;
    relation.defaults = list(row, "defaults")?;
    relation.dependants = list(row, "dependants")?;
    relation.is_split = row.try_get("is_split")?;
    Ok(relation)
}

/// An aggregate of no rows is NULL.
fn list<T: FromSqlOwned>(row: &Row, name: &str) -> Result<Vec<T>, Error> {
    row.try_get::<_, Option<Vec<T>>>(name).map(Option::unwrap_or_default)
}
