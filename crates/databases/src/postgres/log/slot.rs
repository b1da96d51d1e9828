//! The replication slot, for whose sake the server keeps its log. Only one session at a time can use it.

use std::time::{Duration, Instant};

use mergeline_clients::PATIENCE;
use mergeline_core::{Error, Result, quoted};
use tokio_postgres::{
    error::SqlState,
    types::{PgLsn, Type},
};

use super::{
    position::{Lsn, lsn_literal},
    refusals::{exists_already, lost, needs_administrator},
};
use crate::{
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
    },
    syntax::Syntax,
};

const POLL: Duration = Duration::from_millis(50);
/// A rival run lets go of the slot once it has its changes. Whoever keeps it for longer is probably no rival.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The server lists a new slot a moment before it gives it its plugin.
const SLOT: &str = "
    SELECT coalesce(database = current_database() AND plugin IN ('pgoutput', ''), false), coalesce(wal_status, ''),
        confirmed_flush_lsn, restart_lsn, pg_current_wal_flush_lsn()
    FROM pg_replication_slots WHERE slot_name = $1";

const DROP: &str = "pg_drop_replication_slot(slot_name)";

pub(super) struct Slot {
    pub name: String,
}

/// A slot that exists.
pub(super) struct State {
    /// Whether the server has removed log that the slot needs, or is about to.
    is_lost: bool,
    is_at_risk: bool,
    /// Where it goes on. It has no such place while it is being made.
    confirmed: Option<Lsn>,
    /// The bytes of log that are kept for it.
    kept: u64,
    end_of_log: Lsn,
}

impl State {
    pub(super) fn warning(&self, slot: &Slot, most_megabytes: u64) -> Option<String> {
        let risk = if self.is_at_risk { ", and is about to lose it to `max_slot_wal_keep_size`" } else { "" };
        (self.is_at_risk || self.kept > most_megabytes.saturating_mul(1 << 20)).then(|| {
            format!(
                "the slot {} makes the source keep {} MB of its log{risk}; run the pipeline more often, look for a \
                 transaction that is left open or, if it is not needed, use `mergeline drop-slot`",
                quoted(&slot.name),
                self.kept.div_ceil(1 << 20)
            )
        })
    }
}

impl Slot {
    async fn state(&self, client: &Client) -> Result<Option<State>> {
        let row = client.query_typed_opt(SLOT, &[(&self.name, Type::TEXT)]).await.map_err(failed)?;
        let Some(row) = row else { return Ok(None) };
        if !row.get::<_, bool>(0) {
            return Err(Error::refused(format!(
                "the slot {} is for another database or plugin",
                quoted(&self.name)
            ))
            .with_hint("give `source.slot` a new name"));
        }
        let [confirmed, restart] = [2, 3].map(|at| row.get::<_, Option<PgLsn>>(at).map(Lsn::from));
        let (status, end_of_log) = (row.get::<_, &str>(1), row.get::<_, PgLsn>(4).into());
        let kept = restart.map_or(0, |restart| Lsn::saturating_sub(end_of_log, restart));
        Ok(Some(State {
            is_lost: status == "lost",
            is_at_risk: status == "unreserved",
            confirmed,
            kept,
            end_of_log,
        }))
    }

    /// Refuses a slot that would not give every change from `lsn` on.
    pub(super) async fn check_reaches(&self, client: &Client, lsn: Lsn) -> Result<State> {
        let name = quoted(&self.name);
        match self.state(client).await? {
            None => Err(lost(format!("the slot {name} is gone"))),
            Some(State { is_lost: true, .. }) => {
                Err(lost(format!("the server has removed log that the slot {name} needs")))
            }
            Some(state) if state.confirmed.is_none_or(|confirmed| confirmed > lsn) => Err(lost(format!(
                "the slot {name} is ahead of the target: it was made again or read by another, or the target was restored"
            ))),
            Some(state) if state.end_of_log < lsn => {
                Err(lost("the source's log ends before the stored position"))
            }
            Some(state) => Ok(state),
        }
    }

    /// A pipeline that was moved, or whose first run failed, may have left a slot behind. Its name starts with `prefix`.
    pub(super) async fn warning_of_others(&self, client: &Client, prefix: &str) -> Result<Option<String>> {
        let sql = "SELECT string_agg(slot_name, ', ') FROM pg_replication_slots \
                   WHERE database = current_database() AND left(slot_name, -12) = $1 AND slot_name <> $2";
        let row = client
            .query_typed_one(sql, &[(&prefix, Type::TEXT), (&self.name, Type::TEXT)])
            .await
            .map_err(failed)?;
        Ok(row.get::<_, Option<&str>>(0).map(|names| {
            format!(
                "the table has other slots, for each of which the source keeps its log: {names}; drop any that no \
                 pipeline reads with pg_drop_replication_slot"
            )
        }))
    }

    /// What an administrator would run, so that the role can use a slot of this name.
    pub(super) async fn statements(&self, client: &Client) -> Result<Vec<String>> {
        let role = "SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = current_user AND NOT (rolsuper OR rolreplication)";
        let role = client.query_typed_opt(role, &[]).await.map_err(failed)?;
        let grant = role.map(|role| format!("ALTER ROLE {} REPLICATION", role.get::<_, &str>(0)));
        let creation = self.state(client).await?.is_none().then(|| self.creation());
        Ok(grant.into_iter().chain(creation).collect())
    }

    fn creation(&self) -> String {
        format!("SELECT pg_create_logical_replication_slot({}, 'pgoutput')", Postgres::string(&self.name))
    }

    /// Creates it unless there is one that works, and gives the place from which it goes on.
    pub(super) async fn ensure(&self, client: &Client) -> Result<Lsn> {
        let statements = self.statements(client).await?;
        loop {
            match self.state(client).await? {
                Some(State { is_lost: true, .. }) => {
                    // A rival may have made it again by now.
                    self.call(client, DROP, "wal_status = 'lost'").await?;
                }
                Some(State { confirmed: Some(lsn), .. }) => return Ok(lsn),
                Some(_) => tokio::time::sleep(POLL).await,
                None => match client.batch_execute(&self.creation()).await {
                    Ok(()) => tracing::info!(
                        "made the slot {}; the source keeps its log for it until `mergeline drop-slot`",
                        quoted(&self.name)
                    ),
                    Err(error) if exists_already(&error) => {}
                    Err(error) => return Err(needs_administrator(error, &statements)),
                },
            }
        }
    }

    /// Lets the server forget what lies before `lsn`.
    pub(super) async fn advance(&self, client: &Client, lsn: Lsn) -> Result<()> {
        let lsn = lsn_literal(lsn);
        let advance = format!("pg_replication_slot_advance(slot_name, {lsn})");
        self.call(client, &advance, &format!("confirmed_flush_lsn < {lsn}")).await.map(drop)
    }

    /// Drops it, and says whether it was there.
    pub(super) async fn drop(&self, client: &Client) -> Result<bool> {
        self.call(client, DROP, "database = current_database()").await
    }

    /// Calls `function` if the slot meets `condition`, and says whether it did.
    async fn call(&self, client: &Client, function: &str, condition: &str) -> Result<bool> {
        let name = Postgres::string(&self.name);
        let slot = format!("FROM pg_replication_slots WHERE slot_name = {name} AND {condition}");
        let (call, look) = (format!("SELECT {function} {slot}"), format!("SELECT {slot}"));
        let mut wait = Wait::for_slot(self);
        loop {
            match client.execute_typed(&call, &[]).await {
                Ok(rows) => return Ok(rows > 0),
                // Nothing locks a slot between the condition and the call, so a rival may have come first.
                Err(_) if matches!(client.execute_typed(&look, &[]).await, Ok(0)) => return Ok(false),
                Err(error) => wait.unless_hopeless(error).await?,
            }
        }
    }
}

/// A wait for another session to finish with a slot.
pub(super) struct Wait {
    slot: String,
    start: Instant,
    is_told: bool,
}

impl Wait {
    pub(super) fn for_slot(slot: &Slot) -> Self {
        Self { slot: quoted(&slot.name), start: Instant::now(), is_told: false }
    }

    /// Pauses before the next try, if `error` says that the slot is in use.
    pub(super) async fn unless_hopeless(&mut self, error: tokio_postgres::Error) -> Result<()> {
        let slot = &self.slot;
        match error.code() {
            Some(&SqlState::OBJECT_IN_USE) if self.start.elapsed() < LONGEST_WAIT => {}
            Some(&SqlState::OBJECT_IN_USE) => {
                return Err(failed(error).with_hint("give each reader a `source.slot` of its own"));
            }
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                return Err(failed(error).with_hint("the role needs the attribute REPLICATION"));
            }
            Some(&SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE | &SqlState::UNDEFINED_OBJECT) => {
                let words = error.as_db_error().map(|server| server.message()).unwrap_or_default();
                return Err(lost(format!("the slot {slot} cannot be read: {words}")).caused_by(error));
            }
            _ => return Err(failed(error)),
        }
        if self.start.elapsed() > PATIENCE && !std::mem::replace(&mut self.is_told, true) {
            tracing::info!("waiting for another session to finish with the slot {slot}");
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }
}

/// The end of what the log has on disk, which is as far as it can be read.
pub(super) async fn end_of_log(client: &Client) -> Result<Lsn> {
    let row = client.query_typed_one("SELECT pg_current_wal_flush_lsn()", &[]).await.map_err(failed)?;
    Ok(row.get::<_, PgLsn>(0).into())
}
