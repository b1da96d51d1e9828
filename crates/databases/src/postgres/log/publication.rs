//! The publication, which says whose changes a slot gives.

use mergeline_core::{Error, Result, quoted, source::SourceContext};
use tokio_postgres::types::Type;

use super::{
    position::Position,
    refusals::{exists_already, lost, needs_administrator},
    table::Table,
};
use crate::{
    postgres::{
        client::{Client, failed},
        syntax::Postgres,
    },
    syntax::Syntax,
};

/// The id of the table's entry, or of the publication if that takes tables wholesale. Then whether it has the
/// table, all four operations, all rows and columns, and partitions under their table's name, and its version. Older servers have
/// no filters, so those are looked for in JSON.
const PUBLICATION: &str = "
    SELECT coalesce(entry.oid, publication.oid),
        entry.oid IS NOT NULL OR EXISTS (SELECT FROM pg_get_publication_tables($1) AS listed WHERE listed.relid = $2),
        pubinsert AND pubupdate AND pubdelete AND pubtruncate,
        coalesce(to_jsonb(entry) ->> 'prqual', to_jsonb(entry) ->> 'prattrs') IS NULL,
        pubviaroot, publication.xmin::text
    FROM pg_publication AS publication
    LEFT JOIN pg_publication_rel AS entry ON prpubid = publication.oid AND prrelid = $2
    WHERE pubname = $1";

pub(super) struct Publication {
    pub name: String,
    /// Whether Mergeline has chosen its name, and so may change and drop it.
    pub is_own: bool,
}

enum State {
    Missing,
    LacksTable,
    /// It would not give all changes. The problem, and what to put after `ALTER PUBLICATION name`.
    Unfit(&'static str, String),
    Ready(Entry),
}

/// A table's place in a publication.
#[derive(Default)]
pub(super) struct Entry {
    pub id: u32,
    pub publication_version: String,
}

impl Publication {
    async fn state(&self, client: &Client, table: &Table) -> Result<State> {
        let row =
            client.query_typed_opt(PUBLICATION, &[(&self.name, Type::TEXT), (&table.id, Type::OID)]).await;
        let Some(row) = row.map_err(failed)? else { return Ok(State::Missing) };
        Ok(match (row.get(1), row.get(2), row.get(3), row.get(4)) {
            (_, _, _, false) if table.is_partitioned => State::Unfit(
                "publishes partitions under their own names",
                "SET (publish_via_partition_root = true)".into(),
            ),
            (false, ..) => State::LacksTable,
            (_, false, _, _) => State::Unfit(
                "leaves out some kinds of change",
                "SET (publish = 'insert, update, delete, truncate')".into(),
            ),
            (_, _, false, _) => {
                State::Unfit("leaves out rows or columns", format!("SET TABLE {}", table.sql()))
            }
            _ => State::Ready(Entry { id: row.get(0), publication_version: row.get(5) }),
        })
    }

    fn sql(&self) -> String {
        Postgres::identifier(&self.name)
    }

    /// The statement that would have it publish `table`, unless it does.
    pub(super) async fn missing_statement(&self, client: &Client, table: &Table) -> Result<Option<String>> {
        let (name, sql) = (self.sql(), table.sql());
        match self.state(client, table).await? {
            State::Ready(_) => Ok(None),
            State::Unfit(problem, remedy) => Err(Error::refused(format!("the publication {} {problem}", quoted(&self.name))).with_hint(format!(
                "name another in `source.publication` or, if nothing else relies on it, run `ALTER PUBLICATION {name} {remedy}`"
            ))),
            State::Missing => Ok(Some(format!(
                "CREATE PUBLICATION {name} FOR TABLE {sql} WITH (publish_via_partition_root = true)"
            ))),
            State::LacksTable if self.is_own => Ok(Some(format!("ALTER PUBLICATION {name} SET TABLE {sql}"))),
            State::LacksTable => Err(Error::refused(format!(
                "the publication {} lacks {}",
                quoted(&self.name),
                quoted(&table.name)
            ))
            .with_hint(format!("have its owner run: ALTER PUBLICATION {name} ADD TABLE {sql};"))),
        }
    }

    /// Has it publish `table`, and gives that entry. `next` are the statements that an administrator
    /// would have to run too.
    pub(super) async fn ensure(&self, client: &Client, table: &Table, next: &[String]) -> Result<Entry> {
        if let Some(statement) = self.missing_statement(client, table).await?
            && let Err(error) = client.batch_execute(&statement).await
            && !exists_already(&error)
        {
            return Err(needs_administrator(error, &[&[statement], next].concat()));
        }
        match self.state(client, table).await? {
            State::Ready(entry) => Ok(entry),
            _ => Err(Error::fatal(format!("the publication {} has vanished", quoted(&self.name)))),
        }
    }

    /// Refuses to go on from `position` if changes to `table` have gone unpublished since, and warns if they may
    /// have. Gives the publication's version.
    pub(super) async fn check_unchanged(
        &self,
        client: &Client,
        table: &Table,
        position: &Position,
        context: &SourceContext,
    ) -> Result<String> {
        let (name, table_name) = (quoted(&self.name), quoted(&table.name));
        let entry = match self.state(client, table).await? {
            _ if table.id != position.table_id => {
                return Err(lost(format!("{table_name} is not the table that was copied")));
            }
            State::Ready(entry) if entry.id == position.entry_id && self.name == position.publication => {
                entry
            }
            State::Unfit(problem, _) => return Err(lost(format!("the publication {name} now {problem}"))),
            _ => return Err(lost(format!("the publication {name} has not had {table_name} all along"))),
        };
        if entry.publication_version != position.publication_version {
            context.warn(format!("the publication {name} was altered; if it left out any changes meanwhile, run with --full-refresh"));
        }
        Ok(entry.publication_version)
    }

    /// Drops it if it is Mergeline's and is there, and says whether that was so.
    pub(super) async fn drop(&self, client: &Client) -> Result<bool> {
        let found = client
            .query_typed_opt("SELECT FROM pg_publication WHERE pubname = $1", &[(&self.name, Type::TEXT)])
            .await;
        if !self.is_own || found.map_err(failed)?.is_none() {
            return Ok(false);
        }
        let statement = [format!("DROP PUBLICATION IF EXISTS {}", self.sql())];
        client
            .batch_execute(&statement[0])
            .await
            .map(|()| true)
            .map_err(|error| needs_administrator(error, &statement))
    }
}
