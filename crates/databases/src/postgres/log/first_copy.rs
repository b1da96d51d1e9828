//! The first batch: the table as it is, and the place in the log from which its changes follow.
//!
//! Only a replication connection could get a snapshot that matches a place exactly. Here the place is chosen
//! first, so the copy may have some transactions that come after it. Its snapshot says which, and they are skipped.

use std::sync::Arc;

use mergeline_core::{
    Result,
    sink::Select,
    source::{Extract, SourceContext},
};

use super::{
    position::{Lsn, Position, position_text},
    publication::{Entry, Publication},
    slot::{Slot, end_of_log},
    table::{Table, with_own_fields},
    visibility::{outwait_writers, snapshot, with_note},
};
use crate::{
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
        types::copied,
    },
    spool::{Download, Spooled},
    syntax::Syntax,
};

pub(super) async fn take(
    client: Client,
    table: Table,
    slot: &Slot,
    publication: &Publication,
    context: &SourceContext,
) -> Result<Extract> {
    let (entry, lsn) = match context.only_looks {
        true => publication.missing_statement(&client, &table).await.map(|_| Default::default())?,
        false => {
            let note = "the first copy waits for the source's open transactions to end";
            with_note(note, subscribe(&client, &table, slot, publication)).await?
        }
    };
    client.begin("REPEATABLE READ").await?;
    // To an older snapshot, a table that was truncated or rewritten before the lock would look empty.
    client
        .batch_execute(&format!("LOCK TABLE {} IN ACCESS SHARE MODE", table.sql()))
        .await
        .map_err(failed)?;
    let (snapshot, columns) = (snapshot(&client).await?, table.columns(&client).await?);
    let position = Position {
        slot: slot.name.clone(),
        publication: publication.name.clone(),
        lsn,
        table_id: table.id,
        entry_id: entry.id,
        publication_version: entry.publication_version,
        columns: table.definitions.clone(),
        copied: Some(snapshot),
    };
    table.first_warnings(context).for_each(|warning| context.warn(warning));

    let fields = with_own_fields(columns.iter().map(copied).collect(), context)?;
    let (values, relation) =
        (Postgres::values(&fields[..columns.len()]), Postgres::relation(&Select::Table(table.name.clone()))?);
    let sql = format!("SELECT {values}, text 'false', text '{}' FROM {relation}", position_text(lsn, 0));
    let download = Download::start(&context.cancel, async move |spool| client.copy(&sql, spool).await)?;
    Ok(Extract::new(Arc::new(Spooled::new(table.name, fields, download.into_spool())))
        .with_checkpoint(position.to_text()))
}

/// Makes the publication and the slot. Gives the table's entry, and a place in the log before which
/// every transaction is visible by now, and after which every change is published.
async fn subscribe(
    client: &Client,
    table: &Table,
    slot: &Slot,
    publication: &Publication,
) -> Result<(Entry, Lsn)> {
    // A slot cannot read log from before its publication.
    let entry = publication.ensure(client, table, &slot.statements(client).await?).await?;
    let confirmed = slot.ensure(client).await?;
    outwait_writers(client).await?;
    let lsn = end_of_log(client).await?.max(confirmed);
    // A commit is in the log a moment before others see it.
    outwait_writers(client).await?;
    Ok((entry, lsn))
}
