//! A session with BigQuery.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};
use mergeline_core::{
    CancellationToken, Error, Result,
    data::Column,
    quoted,
    sink::{
        Batches, Catalog, Commit, Intent, Read, Receipt, Rows, Script, Select, Sink, SinkContext, Usage,
        ValueCheck,
    },
};

use super::{
    admit,
    api::{Api, TableInfo},
    config::Config,
    names::TableId,
    numbered::Append,
    schema::Schema,
    script::{GoogleSql, Jobs, Known, Setup, Transaction},
    staging, values,
};
use crate::sql::{Renderer, select_text};

pub(super) struct BigQuery {
    pub config: Arc<Config>,
    pub api: Api,
    cancel: CancellationToken,
    pub known: Known,
    /// How many columns the target had before someone dropped some by hand, if this session has noticed.
    pub columns_before: usize,
    /// The last append that this session sent under `dml: false`.
    pub last_append: Option<Append>,
    staged: BTreeSet<TableId>,
}

impl BigQuery {
    pub(super) async fn open(config: Config, context: &SinkContext) -> Result<Self> {
        let config = Arc::new(config);
        Ok(Self {
            api: Api::connect(config.clone(), context).await?,
            config,
            cancel: context.cancel.clone(),
            known: Known::default(),
            columns_before: 0,
            last_append: None,
            staged: BTreeSet::new(),
        })
    }

    pub(super) fn sql(&self) -> GoogleSql<'_> {
        GoogleSql::new(&self.config, &self.known)
    }

    pub(super) fn id(&self, name: &str) -> TableId {
        TableId::new(&self.config, name)
    }

    /// Asks for the relation `name` as it is now, and remembers it.
    async fn describe(&mut self, name: &str) -> Result<Option<&TableInfo>> {
        let id = self.id(name);
        id.check()?;
        match self.api.table(&id).await? {
            Some(info) => self.known.tables.insert(name.into(), info),
            None => self.known.tables.remove(name),
        };
        Ok(self.known.tables.get(name))
    }

    /// Notes a table to drop later. That comes before it is made, in case the reply is lost.
    async fn reserve(&mut self, name: &str) -> Result<TableId> {
        self.api.create_dataset_if_missing().await?;
        self.staged.insert(self.id(name));
        Ok(self.id(name))
    }
}

#[async_trait]
impl Sink for BigQuery {
    fn label(&self) -> String {
        let Config { project, dataset, endpoint, .. } = &*self.config;
        let endpoint = endpoint.as_ref().map(|endpoint| format!("?endpoint={endpoint}"));
        format!("bigquery://{project}/{dataset}{}", endpoint.unwrap_or_default())
    }

    fn value_check(&self) -> ValueCheck {
        values::check
    }

    fn admit(&self, intent: &Intent<'_>) -> Result<()> {
        admit::admit(&self.config, intent)
    }

    async fn inspect(&mut self, names: &[String]) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        for name in names {
            catalog.extend(self.describe(name).await?.map(|info| (name.clone(), info.relation())));
        }
        Ok(catalog)
    }

    async fn stage(&mut self, name: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let packed = staging::packed(columns);
        let file = self.cancel.run_until_cancelled(staging::write_parquet(&packed, batches)).await;
        let file = file.ok_or_else(Error::interrupted)??;
        let id = self.reserve(name).await?;
        self.api.create_expiring_table(&id, &Schema::new(&packed), staging::LIFETIME).await?;
        if let Some(file) = file {
            self.api.load(&id, file).await?;
        }
        Ok(())
    }

    async fn stage_select(&mut self, name: &str, select: &Select) -> Result<Vec<Column>> {
        if let Select::Table(source) = select {
            self.describe(source).await?;
        }
        let table = self.reserve(name).await?.sql();
        let expiry =
            format!("TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL {} SECOND)", staging::LIFETIME.as_secs());
        let query = select_text(&self.sql(), select)?;
        let create = format!("CREATE TABLE {table}\nOPTIONS (expiration_timestamp = {expiry}) AS\n{query}");
        self.api.run(&self.api.query_job("stage", create)).await?;
        self.known.selections.insert(name.into());
        let info = self.describe(name).await?;
        info.map(|info| info.relation().columns)
            .ok_or_else(|| Error::fatal(format!("the staging table {} has vanished", quoted(name))))
    }

    async fn discard(&mut self) -> Result<()> {
        let (api, staged) = (self.api.uninterrupted(), std::mem::take(&mut self.staged));
        self.known.selections.clear();
        for (id, dropped) in staged.iter().zip(join_all(staged.iter().map(|id| api.drop_table(id))).await) {
            if let Err(error) = dropped.map_err(Error::from) {
                tracing::warn!("{} is left to expire: {}", id.sql(), error.message());
            }
        }
        Ok(())
    }

    fn render(&self, commit: &Commit) -> Result<Script> {
        admit::admit_commit(commit)?;
        let Setup { tables, views } = Setup::new(self.sql(), commit)?;
        let writes = if self.config.dml {
            vec![Transaction::new(self.sql(), commit, self.columns_before)?.block]
        } else {
            let Jobs { steps, records } = Jobs::new(self.sql(), commit)?;
            steps.iter().chain(&records).map(ToString::to_string).collect()
        };
        Ok([tables, views, writes].concat())
    }

    async fn estimate(&mut self, commit: &Commit) -> Result<Option<u64>> {
        self.dry_run(commit).await
    }

    async fn commit(&mut self, commit: &Commit) -> Result<Receipt> {
        admit::admit_commit(commit)?;
        if self.config.dml { self.commit_transaction(commit).await } else { self.commit_jobs(commit).await }
    }

    async fn read(&mut self, read: &Read) -> Result<Rows> {
        let sql = Renderer::new(&self.sql()).read(read)?;
        self.api.select("read", sql).await
    }

    async fn query(&mut self, sql: &str) -> Result<Rows> {
        self.api.select("query", sql.into()).await
    }

    async fn drop_all(&mut self, relations: &Catalog) -> Result<()> {
        let (api, ids) =
            (self.api.uninterrupted(), relations.keys().map(|name| self.id(name)).collect::<Vec<_>>());
        try_join_all(ids.iter().map(|id| api.drop_table(id))).await?;
        Ok(())
    }

    fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.api.usage())
    }
}
