//! Opening a connection. Each host gets its own password and `connect_timeout`, which covers the whole
//! handshake, as in libpq.

use std::{convert::Infallible, time::Duration};

use mergeline_core::{Error, ErrorKind, Result};
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{config::Server, errors::classify, passfile};

/// Everything that it takes to connect, once the files that it names have been read.
pub struct Connector {
    pub label: String,
    hosts: Vec<Config>,
    tls: MakeRustlsConnect,
}

pub struct Connection {
    pub client: Client,
    /// The server's, such as `15.4`.
    pub version: String,
    tls: MakeRustlsConnect,
    /// The task that owns the socket.
    task: AbortHandle,
}

impl Connector {
    pub fn new(server: Server) -> Result<Self> {
        let Server { mut hosts, tls, passfile, label } = server;
        passfile::fill_in_passwords(&mut hosts, passfile);
        Ok(Self { label, hosts, tls: tls.connector()? })
    }

    /// Connects to the first host that answers.
    pub async fn connect(&self) -> Result<Connection> {
        let mut failure = Error::usage("there is no host");
        for host in &self.hosts {
            let limit = host.get_connect_timeout().copied().unwrap_or(Duration::MAX);
            failure = match tokio::time::timeout(limit, self.connect_to(host)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => error,
                Err(cause) => {
                    let message = format!("no answer within the connect_timeout of {} s", limit.as_secs());
                    Error::new(ErrorKind::Unknown, message).caused_by(cause)
                }
            };
        }
        Err(failure.at(format!("cannot connect to {}", self.label)))
    }

    async fn connect_to(&self, host: &Config) -> Result<Connection> {
        let (client, socket) = host.connect(self.tls.clone()).await.map_err(classify)?;
        let version = socket.parameter("server_version").unwrap_or_default().to_owned();
        Ok(Connection { client, version, tls: self.tls.clone(), task: tokio::spawn(socket).abort_handle() })
    }
}

impl Connection {
    /// Whether the server's major version is known to be below `major`.
    pub fn is_older_than(&self, major: u32) -> bool {
        let own = self.version.split(|c: char| !c.is_ascii_digit()).next();
        own.and_then(|own| own.parse().ok()).is_some_and(|own: u32| own < major)
    }

    /// Asks the server to cancel what it is doing. A request that comes before the statement has started
    /// is lost, so it is repeated.
    pub async fn keep_cancelling(&self) -> Infallible {
        loop {
            drop(self.client.cancel_token().cancel_query(self.tls.clone()).await);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Closes the socket without waiting for any reply. The server then rolls back.
    pub fn hang_up(&self) {
        self.task.abort();
    }
}
