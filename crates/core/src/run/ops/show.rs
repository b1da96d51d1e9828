//! Show: the rows of the table or view that readers query. It only reads.

use crate::{
    Error, Result,
    data::{Column, find_column},
    error::quoted,
    plan::{Layout, Query, SortKey, Table},
    run::{
        read::has_column,
        target::{Destination, Stored, find_relations, inspect},
    },
    sink::{Read, Relation, Rows, Sink},
    spec::Pipeline,
};

pub(in crate::run) async fn show(
    sink: &mut dyn Sink,
    pipeline: &Pipeline,
    limit: Option<u64>,
) -> Result<Rows> {
    let relations = find_relations(sink, pipeline).await?;
    let mut stored = inspect(sink, pipeline, relations).await?;
    let name = &pipeline.target.table;
    let (target, relation) = match (stored.relations.target(pipeline)?, stored.catalog().get(name)) {
        (Some(target), Some(relation)) => (target, relation.clone()),
        (target, _) => {
            let message = format!("{} does not exist in {}", quoted(name), sink.label());
            return Err(Error::refused(message).with_hint(match target.is_some() && stored.is_laid_out() {
                true => "its rows are still stored; `compact` makes the view again",
                false => "run the pipeline first, or choose another --sink",
            }));
        }
    };
    let destination = Destination::new(pipeline, target)?;
    let Destination { target, layout } = &destination;
    if !layout.views.is_empty() {
        stored = stored.with_layout(sink, layout).await?;
    }
    let columns = readers_columns(&stored, layout, name, relation);
    let partitioning = target.partitioning.clone().filter(|by| columns.contains(&by.column));
    let order = order(&destination, &columns);
    let query = Query::scan(&Table { partitioning, ..Table::new(name, columns) });
    sink.read(&Read { query, order, limit })
        .await
        .map_err(|error| destination.drift(pipeline, &stored).explain(error))
}

/// A borrowed table may have gained a column that the helpers and the view only get with the next run.
fn readers_columns(stored: &Stored, layout: &Layout, name: &str, relation: Relation) -> Vec<Column> {
    let Some(view) = layout.views.iter().find(|view| view.name == name) else { return relation.columns };
    (view.query.columns().iter())
        .filter(|column| {
            relation.columns.is_empty() || find_column(&relation.columns, &column.name).is_some()
        })
        .filter(|column| layout.tables.iter().all(|table| !is_yet_to_get(stored, table, &column.name)))
        .cloned()
        .collect()
}

fn is_yet_to_get(stored: &Stored, table: &Table, column: &str) -> bool {
    find_column(&table.columns, column).is_some()
        && stored
            .catalog()
            .get(&table.name)
            .is_some_and(|found| find_column(&found.columns, column).is_none())
}

fn order(Destination { target, layout }: &Destination, columns: &[Column]) -> Vec<SortKey> {
    let partition = target.partitioning.iter().map(|by| &by.column.name);
    let own_key = layout.tables.iter().filter(|table| table.name == target.name).flat_map(|table| &table.key);
    let leading = target.key.iter().chain(own_key).chain(&target.order_by).chain(partition);
    let others = columns.iter().filter(|column| column.ty.is_comparable()).map(|column| &column.name);
    leading.filter(|name| has_column(columns, name)).chain(others.take(4)).map(SortKey::ascending).collect()
}
