//! A connection that is made again after it is lost, and whose statements can be interrupted.
//!
//! A pooler may hand each transaction to another server process. So all work happens inside transactions,
//! with settings that are local to them, and while there are temporary tables each transaction is chained
//! to the next. No pooler takes a process away then, and its other clients inherit nothing.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use mergeline_clients::{
    PATIENCE,
    postgres::{Connection, Connector},
};
use mergeline_core::{CancellationToken, Error, ErrorKind, Result};
use mergeline_sql::Stop;
use tokio::time::sleep;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::errors::classify;

/// The first version with `MERGE`.
const OLDEST_VERSION: u32 = 15;

/// How long an interrupted statement gets to end before its connection is closed.
const GRACE: Duration = Duration::from_secs(3);

/// After taking a target's lock, a transaction must see what the last holder committed.
const BEGIN: &str = "begin isolation level read committed;";

/// Results are read as text, so its form is fixed. The rest is for speed.
const SETTINGS: &str = "
    SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL standard_conforming_strings = on;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL client_min_messages = warning;
    SET LOCAL idle_in_transaction_session_timeout TO DEFAULT;
    SET LOCAL jit = off; SET LOCAL default_statistics_target = 10;
    SET LOCAL work_mem = '64MB'; SET LOCAL maintenance_work_mem = '256MB';
    SELECT pg_backend_pid();";

/// A server process that has had temporary tables before, as a pooled one may, keeps its buffers' size.
const TEMP_BUFFERS: &str = "
    DO $$ BEGIN SET LOCAL temp_buffers = '64MB'; EXCEPTION WHEN invalid_parameter_value THEN END $$";

/// What a statement outside any transaction gets. Poolers keep these three apart for each client.
const SESSION_SETTINGS: &str =
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET standard_conforming_strings = on";

/// An idle transaction of ours holds neither locks nor a snapshot, so no timeout need end it.
const AND_CHAIN: &str = " AND CHAIN; SET LOCAL idle_in_transaction_session_timeout = 0";

type ServerResult<T> = Result<T, tokio_postgres::Error>;

/// Which transaction is open between calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    /// One that has done nothing, and only keeps the server process.
    Idle,
    /// One that is at work.
    Open,
}

pub(super) struct Link {
    connector: Connector,
    /// `None` once the runner has been told that the connection is lost.
    connection: Option<Arc<Connection>>,
    transaction: Transaction,
    /// The server process of the last transaction.
    process: Option<i32>,
    /// Whether there are temporary tables.
    pub keeps_process: bool,
    pub cancel: CancellationToken,
}

impl Link {
    pub(super) async fn open(connector: Connector, cancel: &CancellationToken) -> Result<Self> {
        let (transaction, cancel) = (Transaction::None, cancel.clone());
        let mut link =
            Self { connector, connection: None, transaction, process: None, keeps_process: false, cancel };
        match link.connection(Stop::OnInterrupt).await {
            // A server that was never reached is more likely misnamed than restarting.
            Err(error) if error.kind() == ErrorKind::Unknown => Err(Error::fatal(error.message())
                .with_hint("check the host, the port and the ssl parameters, and that the server runs")
                .caused_by(error)),
            result => result.map(|_| link),
        }
    }

    pub(super) fn label(&self) -> &str {
        &self.connector.label
    }

    /// Does `work` in the open transaction, or else in one of its own.
    pub(super) async fn call<T>(
        &mut self,
        stop: Stop,
        work: impl AsyncFnOnce(&Client) -> ServerResult<T>,
    ) -> Result<T> {
        if self.transaction == Transaction::Open {
            return self.watch(stop, work).await;
        }
        // The size of the buffers is fixed when the first temporary table is used.
        let may_be_first = self.keeps_process && self.transaction == Transaction::None;
        self.begin_with(stop, if may_be_first { TEMP_BUFFERS } else { "" }).await?;
        let result = self.watch(stop, work).await;
        let ended = self.end(if result.is_ok() { "END" } else { "ABORT" }).await;
        result.and_then(|value| ended.map(|()| value))
    }

    /// Like [`call`](Self::call), for `work` that leaves a result still arriving. The transaction ends
    /// right after that, whether or not anyone awaits the future that says how it went.
    pub(super) async fn call_and_stream<T>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> ServerResult<T>,
    ) -> Result<(T, BoxFuture<'static, Result<()>>)> {
        if self.transaction == Transaction::Open {
            return Ok((self.watch(Stop::OnInterrupt, work).await?, async { Ok(()) }.boxed()));
        }
        self.begin_with(Stop::OnInterrupt, "").await?;
        let value = match self.watch(Stop::OnInterrupt, work).await {
            Ok(value) => value,
            Err(error) => {
                drop(self.end("ABORT").await);
                return Err(error);
            }
        };
        let (connection, sql) = (self.connection(Stop::Never).await?, self.ending("END"));
        let mut ended = async move { connection.client.batch_execute(&sql).await.map_err(classify) }.boxed();
        // The first poll sends it.
        Ok((value, (&mut ended).now_or_never().map_or(ended, |result| async { result }.boxed())))
    }

    /// Runs a statement outside any transaction, as `VACUUM` must be.
    pub(super) async fn execute_alone(&mut self, sql: &str) -> Result<()> {
        if self.transaction != Transaction::None {
            return self.call(Stop::OnInterrupt, async |client| client.batch_execute(sql).await).await;
        }
        self.watch(Stop::OnInterrupt, async |client| {
            client.batch_execute(SESSION_SETTINGS).await?;
            client.batch_execute(sql).await
        })
        .await
    }

    /// Opens a transaction, which lasts until [`commit`](Self::commit) or [`end`](Self::end).
    pub(super) async fn begin(&mut self) -> Result<()> {
        self.begin_with(Stop::OnInterrupt, TEMP_BUFFERS).await
    }

    async fn begin_with(&mut self, stop: Stop, more_settings: &str) -> Result<()> {
        let is_new = self.transaction == Transaction::None;
        let begin = if is_new { BEGIN } else { "" };
        let sql = format!("{begin}{SETTINGS}{more_settings}");
        self.process.take_if(|_| is_new);
        match self.watch(stop, async |client| client.simple_query(&sql).await).await {
            Ok(messages) => {
                self.process = first_number(&messages);
                self.transaction = Transaction::Open;
                Ok(())
            }
            Err(error) => {
                self.forget_connection();
                Err(error)
            }
        }
    }

    /// Commits. A commit that fails takes the chain with it, so the session counts as lost, and the
    /// runner finds out what landed.
    pub(super) async fn commit(&mut self) -> Result<()> {
        // What keeps a commit waiting, such as a standby, is no lock that could be looked up.
        self.process = None;
        let result = self.end("COMMIT").await;
        result.map_err(|error| Error::new(ErrorKind::Unknown, error.message()).caused_by(error))
    }

    /// Ends the open transaction with `verb`: `END` to keep its work, or `ABORT` to undo it.
    pub(super) async fn end(&mut self, verb: &str) -> Result<()> {
        let sql = self.ending(verb);
        let result = self.watch(Stop::Never, async |client| client.batch_execute(&sql).await).await;
        result.inspect_err(|_| self.forget_connection())
    }

    fn ending(&mut self, verb: &str) -> String {
        let is_chained = self.keeps_process && self.connection.is_some();
        self.transaction = if is_chained { Transaction::Idle } else { Transaction::None };
        format!("{verb}{}", if is_chained { AND_CHAIN } else { "" })
    }

    /// Lets the connection go, once any result that is still arriving has ended.
    pub(super) fn forget_connection(&mut self) {
        (self.connection, self.transaction, self.process) = (None, Transaction::None, None);
    }

    async fn connection(&mut self, stop: Stop) -> Result<Arc<Connection>> {
        match &self.connection {
            Some(connection) => Ok(connection.clone()),
            // There is nothing to commit or to clean up on a new connection.
            None if stop == Stop::Never => Err(Error::new(ErrorKind::Unknown, "the connection is lost")),
            None => {
                let connection = tokio::select! {
                    connected = self.connector.connect() => connected?,
                    () = self.cancel.cancelled() => return Err(Error::interrupted()),
                    never = self.report_wait(None) => match never {},
                };
                check_version(&connection)?;
                Ok(self.connection.insert(Arc::new(connection)).clone())
            }
        }
    }

    /// Does `work`, while looking out for a long wait and for the user's interrupt.
    async fn watch<T>(
        &mut self,
        stop: Stop,
        work: impl AsyncFnOnce(&Client) -> ServerResult<T>,
    ) -> Result<T> {
        let connection = self.connection(stop).await?;
        let result = tokio::select! {
            result = work(&connection.client) => result.map_err(classify),
            error = self.stop_on_interrupt(&connection, stop) => Err(error),
            never = self.report_wait(self.process) => match never {},
        };
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unknown) {
            self.forget_connection();
        }
        let is_interrupted = stop != Stop::Never && self.cancel.is_cancelled();
        result.map_err(|error| if is_interrupted { Error::interrupted() } else { error })
    }

    /// Returns only if the user has interrupted, and the server has not ended the statement in time.
    async fn stop_on_interrupt(&self, connection: &Connection, stop: Stop) -> Error {
        self.cancel.cancelled().await;
        tokio::select! {
            never = connection.keep_cancelling(), if stop != Stop::Never => match never {},
            () = sleep(GRACE) => connection.hang_up(),
        }
        Error::new(ErrorKind::Unknown, "the server does not answer")
    }

    /// Says once what a slow statement of the server's `process` is waiting for, if anything.
    async fn report_wait(&self, process: Option<i32>) -> Infallible {
        sleep(PATIENCE).await;
        match process {
            None => tracing::info!("waiting for {} to answer", self.label()),
            Some(process) => {
                if let Some(holder) = self.lock_holder(process).await {
                    tracing::info!("waiting for a lock that process {holder} of {} holds", self.label());
                }
            }
        }
        pending().await
    }

    /// Watches `process` from a second connection until another blocks it. `None` if that cannot be done.
    async fn lock_holder(&self, process: i32) -> Option<i32> {
        let watcher = self.connector.connect().await.ok()?;
        let sql = format!("SELECT unnest(pg_blocking_pids({process}))");
        loop {
            if let Some(holder) = first_number(&watcher.client.simple_query(&sql).await.ok()?) {
                return Some(holder);
            }
            sleep(PATIENCE).await;
        }
    }
}

fn check_version(connection: &Connection) -> Result<()> {
    if !connection.is_older_than(OLDEST_VERSION) {
        return Ok(());
    }
    let message =
        format!("the server is PostgreSQL {}, and MERGE needs {OLDEST_VERSION} or later", connection.version);
    Err(Error::fatal(message).with_hint("upgrade the server"))
}

fn first_number(messages: &[SimpleQueryMessage]) -> Option<i32> {
    messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
        _ => None,
    })
}
