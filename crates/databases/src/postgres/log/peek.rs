//! The next batch from the log: whole transactions, in the order of their commits.

use std::{ops::Range, pin::Pin, sync::Arc};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use mergeline_core::{
    Error, Result,
    source::{Extract, SourceContext},
};
use tokio_postgres::{Row, types::ToSql};

use super::{
    changes::Changes,
    lookup::Lookup,
    message::Message,
    position::{Lsn, Position, lsn_literal, position_text},
    slot::{Slot, Wait, end_of_log},
    table::{Table, with_own_fields},
};
use crate::{
    address::Address,
    field::Field,
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
        types::as_printed,
    },
    spool::{Download, Spooled},
    syntax::Syntax,
};

type Messages = Pin<Box<dyn Stream<Item = Result<Row, tokio_postgres::Error>> + Send>>;

/// One look at the log.
struct Peek {
    position: Position,
    /// Where the run is to end.
    goal: Lsn,
    /// The server stops after the transaction in which it has given this many messages.
    limit: u32,
}

/// What a look has found.
#[derive(Default)]
struct Found {
    fields: Vec<Field>,
    /// Which of the spooled rows are the batch.
    rows: Range<usize>,
    spooled: usize,
    follows_truncation: bool,
    /// The end of the last transaction that was taken.
    end: Lsn,
    is_cut_short: bool,
}

/// The batch that follows `position`, unless the log has not grown.
pub(super) async fn changes(
    client: Client,
    address: &Address,
    table: Table,
    position: Position,
    limit: u32,
    context: &SourceContext,
) -> Result<Option<Extract>> {
    let goal = match context.goal.as_deref().and_then(|goal| goal.parse().ok()) {
        Some(goal) => goal,
        None => end_of_log(&client).await?,
    };
    if goal <= position.lsn {
        return Ok(None);
    }
    let columns = table.columns(&client).await?;
    let fields = with_own_fields(columns.iter().map(as_printed).collect(), context)?;
    table.drift_warnings(&position.columns, context).for_each(|warning| context.warn(warning));

    let (peek, lookup, own) = (
        Peek { position: position.clone(), goal, limit },
        Lookup::new(address.clone(), table.sql()),
        context.clone(),
    );
    let mut download = Download::start(&context.cancel, async move |spool| {
        let messages = peek.start(&client).await?;
        peek.read(messages, Changes::new(fields, lookup, spool, own)).await
    })?;
    let found = download.finished().await?;

    let lsn = found.end.max(if found.is_cut_short { position.lsn } else { goal });
    let copied = position.copied.filter(|copied| lsn < copied.until);
    let next = Position { lsn, copied, columns: table.definitions, ..position };
    let is_kept = (0..found.spooled).map(|row| found.rows.contains(&row)).collect();
    let rows = Spooled::new(table.name, found.fields, download.into_spool()).keeping(is_kept);
    let extract = Extract::new(Arc::new(rows)).with_checkpoint(next.to_text());
    let extract = if found.follows_truncation { extract.after_truncation() } else { extract };
    Ok(Some(if position.lsn < lsn && lsn < goal {
        extract.with_more_until(goal.to_string())
    } else {
        extract
    }))
}

impl Peek {
    /// The server gathers all messages before it sends the first, and is done with the slot by then.
    async fn start(&self, client: &Client) -> Result<Messages> {
        let Position { slot, publication, .. } = &self.position;
        let sql = format!(
            "SELECT data FROM pg_logical_slot_peek_binary_changes({}, {}, {}, 'proto_version', '1', 'publication_names', {})",
            Postgres::string(slot),
            lsn_literal(self.goal),
            self.limit.min(i32::MAX as u32),
            Postgres::string(&Postgres::identifier(publication)),
        );
        let mut wait = Wait::for_slot(&Slot { name: slot.clone() });
        loop {
            client.begin("READ COMMITTED").await?;
            match first_and_rest(client, &sql).await {
                Ok(messages) => return Ok(messages),
                Err(error) => wait.unless_hopeless(error).await?,
            }
            client.batch_execute("ROLLBACK").await.map_err(failed)?;
        }
    }

    async fn read(&self, mut messages: Messages, mut changes: Changes) -> Result<Found> {
        let (mut found, mut count) = (Found::default(), 0_u64);
        // The positions of the open transaction's changes, unless the target has it.
        let mut positions = None;
        while let Some(row) = messages.try_next().await.map_err(failed)? {
            count += 1;
            let message = Message::parse(row.try_get(0).map_err(failed)?);
            match (
                message.ok_or_else(|| Error::fatal("the source's log has a message of an unknown form"))?,
                &mut positions,
            ) {
                (Message::Begin { commit, id }, _) => {
                    changes.begin(id);
                    positions = (!self.position.has(id, commit)).then(|| numbered(commit));
                }
                (Message::Commit { end }, _) => (found.end, found.rows.end) = (end, changes.rows()),
                (Message::Relation { table, columns }, _) if table == self.position.table_id => {
                    changes.describe(columns)?
                }
                (Message::Change { table, old, new }, Some(positions)) if table == self.position.table_id => {
                    changes.add(old, new, positions).await?;
                }
                (Message::Truncate { tables }, Some(_)) if tables.contains(&self.position.table_id) => {
                    // A batch can only start with it, so earlier transactions are committed first.
                    if !found.rows.is_empty() {
                        found.is_cut_short = true;
                        break;
                    }
                    (found.rows, found.follows_truncation) = (changes.rows()..changes.rows(), true);
                }
                _ => {}
            }
        }
        let is_cut_short = found.is_cut_short || count >= self.limit.into();
        Ok(Found { is_cut_short, spooled: changes.rows(), fields: changes.finish()?, ..found })
    }
}

fn numbered(commit: Lsn) -> impl Iterator<Item = String> + Send {
    (1..).map(move |number| position_text(commit, number))
}

/// The rows of `sql`, once the first has come. A query fails before that, if at all.
async fn first_and_rest(client: &Client, sql: &str) -> Result<Messages, tokio_postgres::Error> {
    let no_parameters: [(&(dyn ToSql + Sync), _); 0] = [];
    let mut rows = Box::pin(client.query_typed_raw(sql, no_parameters).await?.fuse());
    Ok(Box::pin(stream::iter(rows.try_next().await?.map(Ok)).chain(rows)))
}
