//! Long values that the log leaves out, and that the target may have no row to take from: those of a row whose key has
//! changed, and all of them where the strategy has no key or bad rows go to quarantine.
//!
//! They are read from the table as it is now. If that is newer than the change, the log has the later change too.

use mergeline_core::Result;
use tokio_postgres::SimpleQueryMessage;

use super::{
    position::Snapshot,
    visibility::{snapshot_with, with_note},
};
use crate::{
    address::Address,
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
    },
    syntax::Syntax,
};

pub(super) struct Lookup {
    address: Address,
    table: String,
    /// A second connection, since the first is busy with the log. Most runs need none.
    client: Option<Client>,
    /// What that connection is known to see.
    seen: Option<Snapshot>,
}

impl Lookup {
    pub(super) fn new(address: Address, table: String) -> Self {
        Self { address, table, client: None, seen: None }
    }

    /// The columns `wanted` of the row that has these values of its `identity`, as `transaction` or a later one has
    /// left it. All are NULL if it is gone.
    pub(super) async fn values(
        &mut self,
        transaction: u32,
        wanted: &[&str],
        identity: &[(&str, &[u8])],
    ) -> Result<Vec<Option<String>>> {
        if !self.seen.as_ref().is_some_and(|seen| seen.sees(transaction)) {
            let note = "waiting for the source to finish a commit, which may need its standby";
            self.seen = Some(with_note(note, snapshot_with(self.client().await?, transaction)).await?);
        }
        let columns: Vec<String> = wanted.iter().map(|name| Postgres::identifier(name)).collect();
        let tests = identity.iter().map(|(name, value)| {
            format!("{} = {}", Postgres::identifier(name), Postgres::string(&String::from_utf8_lossy(value)))
        });
        let sql = format!(
            "SELECT {} FROM {} WHERE {}",
            columns.join(", "),
            self.table,
            tests.collect::<Vec<_>>().join(" AND ")
        );
        let messages = self.client().await?.simple_query(&sql).await.map_err(failed)?;
        let row = messages
            .iter()
            .find_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(row) } else { None });
        Ok((0..wanted.len()).map(|at| row?.get(at).map(String::from)).collect())
    }

    async fn client(&mut self) -> Result<&Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None => {
                let client = Client::connect(&self.address).await?;
                client.begin("READ COMMITTED").await.map(|()| client)?
            }
        };
        Ok(self.client.insert(client))
    }
}
