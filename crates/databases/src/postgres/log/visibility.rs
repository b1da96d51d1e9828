//! Which transactions a query can see. The log has a commit before any query does: for a moment or, on a server
//! with a synchronous standby, until that has answered.

use std::{pin::pin, time::Duration};

use mergeline_clients::PATIENCE;
use mergeline_core::Result;
use tokio_postgres::types::{PgLsn, Type};

use super::position::Snapshot;
use crate::postgres::client::{Client, failed};

const POLL: Duration = Duration::from_millis(10);

/// Those of the database's transactions that have written, as far as their ids are in `$1`, if that is given.
const WRITERS: &str = "
    SELECT id::text FROM (
        SELECT backend_xid FROM pg_stat_activity WHERE datname = current_database()
        UNION SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()
    ) AS open (id)
    WHERE id IS NOT NULL AND ($1 IS NULL OR id::text = ANY ($1))";

/// The log knows a transaction by the low half of its id.
const SNAPSHOT: &str = "
    SELECT pg_snapshot_xmax(snapshot)::text::bigint, ARRAY (SELECT pg_snapshot_xip(snapshot)::text::bigint),
        pg_current_wal_insert_lsn()
    FROM pg_current_snapshot() AS snapshot";

/// Returns once the transactions have ended that are writing now.
pub(super) async fn outwait_writers(client: &Client) -> Result<()> {
    let mut awaited: Option<Vec<String>> = None;
    loop {
        let rows = client.query_typed(WRITERS, &[(&awaited, Type::TEXT_ARRAY)]).await.map_err(failed)?;
        if rows.is_empty() {
            return Ok(());
        }
        awaited = Some(rows.iter().map(|row| row.get(0)).collect());
        tokio::time::sleep(POLL).await;
    }
}

pub(super) async fn snapshot(client: &Client) -> Result<Snapshot> {
    let row = client.query_typed_one(SNAPSHOT, &[]).await.map_err(failed)?;
    Ok(Snapshot {
        first_unseen: row.get::<_, i64>(0) as u32,
        running: row.get::<_, Vec<i64>>(1).into_iter().map(|id| id as u32).collect(),
        until: row.get::<_, PgLsn>(2).into(),
    })
}

/// The first snapshot that has the transaction `id`, which the log has as committed.
pub(super) async fn snapshot_with(client: &Client, id: u32) -> Result<Snapshot> {
    loop {
        match snapshot(client).await? {
            snapshot if snapshot.sees(id) => return Ok(snapshot),
            _ => tokio::time::sleep(POLL).await,
        }
    }
}

/// The outcome of `wait`. If that takes a while, the user gets this `note`.
pub(super) async fn with_note<T>(note: &str, wait: impl Future<Output = T>) -> T {
    let mut wait = pin!(wait);
    if let Ok(outcome) = tokio::time::timeout(PATIENCE, &mut wait).await {
        return outcome;
    }
    tracing::info!("{note}");
    wait.await
}
