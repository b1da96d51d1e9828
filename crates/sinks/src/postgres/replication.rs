//! Tables in a publication. The server refuses to update or delete their rows unless they have a replica
//! identity, so one that has none gets `FULL`. An identity that someone chose is never changed.

use tokio_postgres::{Client, Error, types::Type};

/// The wanted tables and their partitions that are published, and have neither a primary key nor a chosen
/// identity. Most databases have no publication, and are done at the first condition.
const WITHOUT_IDENTITY: &str = "
    SELECT DISTINCT class.oid::regclass::text
    FROM unnest($1) AS wanted (name), to_regclass(wanted.name) AS root,
        LATERAL (SELECT root AS relid UNION SELECT relid FROM pg_partition_tree(root)) AS part
    JOIN pg_class AS class ON class.oid = part.relid
    WHERE EXISTS (SELECT FROM pg_publication) AND class.relkind = 'r' AND class.relreplident = 'd'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = class.oid AND indisprimary)
        AND EXISTS (
            SELECT FROM pg_publication, pg_get_publication_tables(pubname::text) AS published
            WHERE (pubupdate OR pubdelete) AND published.relid IN (class.oid, root)
        )";

/// Makes the rows of `tables`, whose names are quoted, ready to be updated and deleted.
pub(super) async fn give_identity(client: &Client, tables: &[String]) -> Result<(), Error> {
    for row in client.query_typed(WITHOUT_IDENTITY, &[(&tables, Type::TEXT_ARRAY)]).await? {
        let sql = format!("ALTER TABLE {} REPLICA IDENTITY FULL", row.try_get::<_, &str>(0)?);
        tracing::debug!("{sql}");
        client.batch_execute(&sql).await?;
    }
    Ok(())
}
