//! A connection that is made again after it is lost, and whose statements can be interrupted.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use mergeline_core::{CancellationToken, Error, ErrorKind, Result, data::Column, sink::Rows};
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{config::Server, errors::classify, types};
use mergeline_sql::Stop;

const PAGE_ROWS: usize = 1024;

/// Results are read as text, so its form is fixed. After taking a target's lock, a transaction must see
/// what the last holder committed, which only `read committed` does. The rest is for speed.
const SETTINGS: &str = "
    SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3; SET bytea_output = 'hex';
    SET standard_conforming_strings = on; SET client_min_messages = warning;
    SET default_transaction_isolation = 'read committed';
    SET jit = off; SET default_statistics_target = 10;
    SET work_mem = '64MB'; SET maintenance_work_mem = '256MB'; SET temp_buffers = '64MB';
";

pub(super) struct Session {
    pub server: Server,
    tls: MakeRustlsConnect,
    /// `None` once the runner has been told that the connection is lost.
    client: Option<Client>,
    cancel: CancellationToken,
}

impl Session {
    pub(super) async fn open(server: Server, cancel: &CancellationToken) -> Result<Self> {
        let mut session = Self { tls: server.tls.connector()?, server, client: None, cancel: cancel.clone() };
        // A server that was never reached is more likely misnamed than restarting.
        let client = session.connect().await.map_err(|error| match error.kind() {
            ErrorKind::Unknown => Error::fatal(error.message())
                .with_hint("check the host, the port and sslmode, and that the server runs"),
            _ => error,
        })?;
        session.client = Some(client);
        Ok(session)
    }

    async fn connect(&self) -> Result<Client> {
        let connecting = async {
            let (client, connection) = self.server.config.connect(self.tls.clone()).await?;
            let version = connection.parameter("server_version").unwrap_or_default().to_owned();
            tokio::spawn(connection);
            client.batch_execute(SETTINGS).await.map(|()| (client, version))
        };
        let connected = self.cancel.run_until_cancelled(connecting).await.ok_or_else(Error::interrupted)?;
        let (client, version) = connected
            .map_err(|error| classify(&error).at(format!("cannot connect to {}", self.server.label)))?;
        match version.split(|c: char| !c.is_ascii_digit()).next().and_then(|major| major.parse().ok()) {
            Some(0..15_u32) => {
                Err(Error::fatal(format!("the server is PostgreSQL {version}, and MERGE needs 15 or later")))
            }
            _ => Ok(client),
        }
    }

    /// Asks the server to cancel what it is doing, over and over, once the user has interrupted.
    fn interrupter(
        &self,
        client: &Client,
        stop: Stop,
    ) -> impl Future<Output = std::convert::Infallible> + use<> {
        let (token, tls) = (client.cancel_token(), self.tls.clone());
        let cancel = if stop == Stop::Never { CancellationToken::new() } else { self.cancel.clone() };
        async move {
            cancel.cancelled().await;
            loop {
                drop(token.cancel_query(tls.clone()).await);
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }

    pub(super) async fn call<T>(
        &mut self,
        stop: Stop,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let client = match self.client.take() {
            Some(client) => client,
            // There is nothing to commit or to clean up on a new connection.
            None if stop == Stop::Never => {
                return Err(Error::new(ErrorKind::Unknown, "the connection is lost"));
            }
            None => self.connect().await?,
        };
        let result = tokio::select! {
            result = work(&client) => result.map_err(|error| classify(&error)),
            never = self.interrupter(&client, stop) => match never {},
        };
        let is_lost = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unknown);
        self.client = (!is_lost).then_some(client);
        result.map_err(|error| {
            if stop != Stop::Never && self.cancel.is_cancelled() { Error::interrupted() } else { error }
        })
    }

    pub(super) async fn rows(&mut self, sql: &str, columns: Vec<Column>) -> Result<Rows> {
        // Most of a query's time and most failures come before its first row.
        let start = async |client: &Client| {
            let messages = client.simple_query_raw(sql).await?.try_filter_map(|message| {
                std::future::ready(Ok(if let SimpleQueryMessage::Row(row) = message {
                    Some(row)
                } else {
                    None
                }))
            });
            let mut rows = Box::pin(messages.fuse());
            Ok((rows.try_next().await?, rows))
        };
        let (first, rest) = self.call(Stop::OnInterrupt, start).await?;
        let (types, cancel) = (columns.clone(), self.cancel.clone());
        let pages = stream::iter(first.map(Ok)).chain(rest).try_ready_chunks(PAGE_ROWS).map(move |page| {
            let rows = page.map_err(|error| classify(&error.1))?;
            let cells = |row: &tokio_postgres::SimpleQueryRow| {
                types.iter().enumerate().map(|(at, column)| types::decode(row.get(at), &column.ty)).collect()
            };
            if cancel.is_cancelled() {
                Err(Error::interrupted())
            } else {
                Ok(rows.iter().map(cells).collect())
            }
        });
        Ok(Rows::new(columns, pages))
    }
}
