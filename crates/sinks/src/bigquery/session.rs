//! A connection to BigQuery, with what has been learnt through it.

use std::sync::Arc;

use mergeline_core::{
    Result,
    plan::Query,
    sink::{Rows, SinkContext},
};
use mergeline_sql::Renderer;

use super::{
    api::{Api, TableInfo},
    config::Config,
    metadata::Metadata,
    script::GoogleSql,
};

pub(super) struct Session {
    pub config: Arc<Config>,
    pub api: Api,
    pub metadata: Metadata,
}

impl Session {
    pub(super) async fn open(config: Config, context: &SinkContext) -> Result<Self> {
        let config = Arc::new(config);
        let api = Api::connect(config.clone(), context).await?;
        Ok(Self { config, api, metadata: Metadata::default() })
    }

    pub(super) fn dialect(&self) -> GoogleSql<'_> {
        GoogleSql::new(&self.config, &self.metadata)
    }

    pub(super) fn sql_of(&self, query: &Query) -> Result<String> {
        Renderer::new(&self.dialect()).query(query)
    }

    /// Asks for the table or view `name` as it is now, and remembers it.
    pub(super) async fn describe(&mut self, name: &str) -> Result<Option<&TableInfo>> {
        let id = self.config.table_id(name);
        id.check()?;
        match self.api.table(&id).await? {
            Some(info) => self.metadata.tables.insert(name.into(), info),
            None => self.metadata.tables.remove(name),
        };
        Ok(self.metadata.tables.get(name))
    }
}

/// The integer in the first cell of `rows`, if there is one.
pub(super) async fn first_number(rows: Rows) -> Result<Option<u64>> {
    let rows = rows.collect().await?;
    Ok(rows.first().and_then(|row| row.first()?.as_i64()?.try_into().ok()))
}
