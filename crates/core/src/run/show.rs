//! Reads the table or view that readers query.

use super::{drift::Drift, stored::Stored};
use crate::{
    Error, Result, Target,
    data::{Column, find_column},
    error::quoted,
    plan::{Layout, Query, SortKey, Table},
    sink::{Read, Relation, Rows, Sink},
    spec::Pipeline,
};

pub(super) async fn show(sink: &mut dyn Sink, pipeline: &Pipeline, limit: Option<u64>) -> Result<Rows> {
    let mut stored = Stored::inspect(sink, pipeline).await?;
    stored.read_ledger(sink, pipeline).await?;
    let name = &pipeline.target.table;
    let (target, relation) = match (stored.target(pipeline)?, stored.catalog.get(name)) {
        (Some(target), Some(relation)) => (target, relation.clone()),
        (target, _) => {
            let message = format!("{} does not exist in {}", quoted(name), sink.label());
            return Err(Error::refused(message).with_hint(match target.and(stored.layout_digest()) {
                Some(_) => "its rows are still stored; `compact` makes the view again",
                None => "run the pipeline first, or choose another --sink",
            }));
        }
    };
    let layout = pipeline.strategy().layout(&target)?;
    if !layout.views.is_empty() {
        stored.inspect_layout(sink, &layout).await?;
    }
    let columns = readers_columns(&stored, &layout, name, relation);
    let partitioning = target.partitioning.clone().filter(|by| columns.contains(&by.column));
    let order = order(&target, &columns);
    let query = Query::scan(&Table { partitioning, ..Table::new(name, columns) });
    let drift = Drift { stored: &stored, layout: &layout, target: &target, intake: &pipeline.intake };
    sink.read(&Read { query, order, limit }).await.map_err(|error| drift.explain(error))
}

fn readers_columns(stored: &Stored, layout: &Layout, name: &str, relation: Relation) -> Vec<Column> {
    let Some(view) = layout.views.iter().find(|view| view.name == name) else { return relation.columns };
    // A borrowed table may have gained a column that the helpers and the view only get with the next run.
    let is_there = |column: &&Column| {
        let has = |columns: &[Column]| find_column(columns, &column.name).is_some();
        let mut holders = layout.tables.iter().filter(|table| has(&table.columns));
        (relation.columns.is_empty() || has(&relation.columns))
            && holders.all(|table| stored.catalog.get(&table.name).is_none_or(|found| has(&found.columns)))
    };
    view.query.columns().iter().filter(is_there).cloned().collect()
}

fn order(target: &Target, columns: &[Column]) -> Vec<SortKey> {
    let partition = target.partitioning.iter().map(|by| &by.column.name);
    let leading = target.key.iter().chain(&target.order_by).chain(partition);
    let others = columns.iter().filter(|column| column.ty.is_comparable()).map(|column| &column.name);
    let is_there = |name: &&String| columns.iter().any(|column| column.name == **name);
    leading.filter(is_there).chain(others.take(4)).map(SortKey::ascending).collect()
}
