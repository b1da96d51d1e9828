//! The built-in source `query`: a table or a query inside the sink, whose rows never leave it.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::config::{Extract, SourceConfig, SourceContext};
use crate::{Error, Result, SourcePlugin, spec::QUERY};

inventory::submit! {
    SourcePlugin::new::<InSinkQuery>(
        QUERY,
        "Reads a table or a query inside the sink; `table` or `sql` implies it",
        "{type: query, sql: SELECT * FROM raw_orders}",
    )
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the fields describe the keys; their values come with the context")]
struct InSinkQuery {
    /// A table or view in the sink.
    table: Option<String>,
    /// A query in the sink's own SQL, in place of `table`. It is evaluated once.
    sql: Option<String>,
}

#[async_trait]
impl SourceConfig for InSinkQuery {
    async fn open(&self, context: &SourceContext) -> Result<Option<Extract>> {
        let select =
            context.select.clone().ok_or_else(|| Error::usage("the source has no `table` or `sql`"))?;
        Ok(Some(Extract::in_sink(select)))
    }

    fn keeps_checkpoint(&self) -> bool {
        false
    }
}
