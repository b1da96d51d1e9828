//! History: a target's run records. It only reads, and takes a target whatever it was laid out for.

use crate::{
    Result,
    run::{ledger::Ledger, target::find_relations},
    sink::{Rows, Sink},
    spec::Pipeline,
};

pub(in crate::run) async fn history(
    sink: &mut dyn Sink,
    pipeline: &Pipeline,
    limit: Option<u64>,
) -> Result<Option<Rows>> {
    let relations = find_relations(sink, pipeline).await?;
    match Ledger::open(sink, &pipeline.target.table, &relations.catalog).await?.history(limit) {
        Some(read) => sink.read(&read).await.map(Some),
        None => Ok(None),
    }
}
