//! Which transactions are open in a database, so that a cursor can be held behind them.

use mergeline_core::source::{Activity, Blindness};
use tokio_postgres::{Client, Error};

/// A transaction that has not written yet counts too, since `now()` is its start. Maintenance and replication
/// write no rows. Other roles' sessions are listed with NULLs to a role that may not see them.
const ACTIVITY: &str = "
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
        (extract(epoch FROM min(xact_start)) * 1000000)::bigint,
        EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database()),
        pg_is_in_recovery(),
        pg_has_role('pg_read_all_stats', 'USAGE'),
        coalesce(bool_or(state = 'disabled'), false)
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND coalesce(backend_type, '') NOT IN ('autovacuum worker', 'walsender')";

/// The other sessions' transactions in the client's database, as they are now.
pub async fn activity(client: &Client) -> Result<Activity, Error> {
    // Within a transaction, the view would show what it showed the first time.
    client.batch_execute("SELECT pg_stat_clear_snapshot()").await?;
    let row = client.query_typed_one(ACTIVITY, &[]).await?;
    let mut activity = Activity::new(row.try_get(0)?, row.try_get(1)?);
    activity.has_prepared = row.try_get(2)?;
    activity.blindness = match (row.try_get(3)?, row.try_get(4)?, row.try_get(5)?) {
        (true, _, _) => Some(Blindness::Replica),
        (_, false, _) => Some(Blindness::NoPrivilege),
        (_, _, true) => Some(Blindness::NotTracked),
        _ => None,
    };
    Ok(activity)
}
