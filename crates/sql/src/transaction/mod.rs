//! The sink for every engine whose transactions can hold DDL: SQLite, DuckDB and PostgreSQL.
//! A commit is one transaction under the target's lock, and staging is a temporary table, which
//! vanishes with its session. An [`Session`] supplies the connection and the spelling.

mod merge;
mod script;

use async_trait::async_trait;
pub use merge::{MergeParts, Upsert};
use mergeline_core::{
    CancellationToken, CrashPoint, Error, ErrorKind, Result,
    data::{Column, ColumnType},
    plan::Write,
    sink::{
        Batches, Catalog, Commit, Effect, Intent, Read, Receipt, RelationKind, Rows, Script, Select, Sink,
        ValueCheck,
    },
};
pub use script::TransactionalDialect;
use script::column_list;
use script::{Role, Statement};

use crate::{Dialect, Renderer, select_text};

/// Whether the user's interrupt may stop a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    OnInterrupt,
    /// For `COMMIT`, whose outcome must be known, and for cleaning up.
    Never,
}

#[async_trait]
pub trait Session: Send + 'static {
    type Dialect: TransactionalDialect;
    const DIALECT: Self::Dialect;
    const VALUE_CHECK: ValueCheck;

    fn label(&self) -> String;

    fn admit(&self, intent: &Intent<'_>) -> Result<()>;

    /// Runs a statement, waiting for locks, and gives the number of rows that it changed.
    async fn execute(&mut self, sql: &str, stop: Stop) -> Result<u64>;

    /// Runs a query of the renderer's, which has `columns`.
    async fn select(&mut self, sql: &str, columns: &[Column]) -> Result<Rows>;

    async fn query(&mut self, sql: &str) -> Result<Rows>;

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog>;

    /// Fills the empty temporary table `name`.
    async fn ingest(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()>;

    /// The columns of the temporary table `name`, which was made from the query `sql`.
    async fn describe(&mut self, name: &str, sql: &str) -> Result<Vec<Column>>;
}

pub struct TransactionalSink<E> {
    engine: E,
    cancel: CancellationToken,
    staged: Vec<String>,
}

impl<E: Session> TransactionalSink<E> {
    pub fn boxed(engine: E, cancel: &CancellationToken) -> Box<dyn Sink> {
        Box::new(Self { engine, cancel: cancel.clone(), staged: Vec::new() })
    }

    async fn create_staged(&mut self, name: &str, definition: &str) -> Result<()> {
        self.staged.push(name.to_owned());
        let sql = format!("CREATE TEMP TABLE {} {definition}", E::DIALECT.identifier(name));
        self.engine.execute(&sql, Stop::OnInterrupt).await.map(drop)
    }

    async fn analyze(&mut self, name: &str) -> Result<()> {
        match E::DIALECT.analyze(&E::DIALECT.staged(name, &[])) {
            Some(sql) => self.engine.execute(&sql, Stop::OnInterrupt).await.map(drop),
            None => Ok(()),
        }
    }

    async fn transact(&mut self, commit: &Commit, statements: &[Statement]) -> Result<Receipt> {
        let outdated = || Error::new(ErrorKind::Stale, "another writer changed the target");
        let mut receipt = Receipt::default();
        receipt.effects = vec![Effect::default(); commit.steps.len()];
        for Statement { sql, role } in statements {
            match role {
                Role::Number => CrashPoint::DdlDone.reached().await,
                Role::Commit => CrashPoint::BeforeCommit.reached().await,
                _ => {}
            }
            if self.cancel.is_cancelled() {
                return Err(Error::interrupted());
            }
            tracing::debug!("{sql}");
            if let Role::Number | Role::Guard = role {
                let integer = [Column::new("", ColumnType::Int64)];
                match (role, self.engine.select(sql, &integer).await?.collect().await?.first()) {
                    (Role::Guard, Some(_)) => return Err(outdated()),
                    (_, Some(row)) => receipt.number = row[0].as_i64().map(i64::unsigned_abs),
                    _ => {}
                }
                continue;
            }
            let stop = if *role == Role::Commit { Stop::Never } else { Stop::OnInterrupt };
            let rows = self.engine.execute(sql, stop).await?;
            match *role {
                Role::Lock if self.engine.inspect(&commit.names).await? != commit.expected => {
                    return Err(outdated());
                }
                Role::Writes(step) => *receipt.effects[step].written.get_or_insert(0) += rows,
                Role::Deletes(step) => *receipt.effects[step].deleted.get_or_insert(0) += rows,
                _ => {}
            }
        }
        for (effect, step) in receipt.effects.iter_mut().zip(&commit.steps) {
            if !matches!(step.write, Write::Insert(..)) {
                effect.deleted.get_or_insert(0);
            }
        }
        Ok(receipt)
    }
}

#[async_trait]
impl<E: Session> Sink for TransactionalSink<E> {
    fn label(&self) -> String {
        self.engine.label()
    }

    fn value_check(&self) -> ValueCheck {
        E::VALUE_CHECK
    }

    fn admit(&self, intent: &Intent<'_>) -> Result<()> {
        self.engine.admit(intent)
    }

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog> {
        self.engine.inspect(names).await
    }

    async fn stage(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()> {
        self.create_staged(name, &script::definitions(&E::DIALECT, columns, None)).await?;
        self.engine.ingest(name, columns, batches).await?;
        self.analyze(name).await
    }

    async fn stage_select(&mut self, name: &str, select: &Select) -> Result<Vec<Column>> {
        let sql = select_text(&E::DIALECT, select)?;
        self.create_staged(name, &format!("AS {sql}")).await.map_err(|error| error.at("the source"))?;
        self.analyze(name).await?;
        self.engine.describe(name, &sql).await
    }

    async fn discard(&mut self) -> Result<()> {
        for name in std::mem::take(&mut self.staged) {
            let sql = format!("DROP TABLE IF EXISTS {}", E::DIALECT.staged(&name, &[]));
            match self.engine.execute(&sql, Stop::Never).await {
                Err(error) if error.kind() != ErrorKind::Unknown => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn render(&self, commit: &Commit) -> Result<Script> {
        Ok(script::build(&E::DIALECT, commit)?.into_iter().map(|statement| statement.sql).collect())
    }

    async fn commit(&mut self, commit: &Commit) -> Result<Receipt> {
        let result = self.transact(commit, &script::build(&E::DIALECT, commit)?).await;
        if result.is_err() {
            // It fails if the engine has rolled back by itself, or if the session is gone, which does too.
            let _ = self.engine.execute("ROLLBACK", Stop::Never).await;
        }
        result
    }

    async fn read(&mut self, read: &Read) -> Result<Rows> {
        let sql = Renderer::new(&E::DIALECT).read(read)?;
        tracing::debug!("{sql}");
        self.engine.select(&sql, read.query.columns()).await
    }

    async fn query(&mut self, sql: &str) -> Result<Rows> {
        self.engine.query(sql).await
    }

    async fn drop_all(&mut self, relations: &Catalog) -> Result<()> {
        for (kind, word) in [(RelationKind::View, "VIEW"), (RelationKind::Table, "TABLE")] {
            for (name, _) in relations.iter().filter(|(_, relation)| relation.kind == kind) {
                self.engine
                    .execute(&format!("DROP {word} IF EXISTS {}", E::DIALECT.table(name)), Stop::Never)
                    .await?;
            }
        }
        Ok(())
    }
}
