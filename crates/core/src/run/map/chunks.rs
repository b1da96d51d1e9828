//! One read of a mapped source: what the reader is asked for, and how its chunks become the requested ones.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, cast::AsArray, new_null_array};

use super::{
    added::Additions,
    documents::{Broken, pick, prune},
    redact::redacted,
    routes::Route,
};
use crate::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema, fold_name, same_name},
    error::quoted,
    source::{BadRow, Chunk, ReadRequest, Source},
};

/// The values of a column that do not fit it, by their rows.
type Misfits = Vec<(usize, Error)>;

pub(super) struct ChunkMapper<'a> {
    source: &'a dyn Source,
    additions: &'a Additions,
    request: &'a ReadRequest,
    /// What the reader is asked for in turn.
    pub own: ReadRequest,
    /// For each requested column that the reader gives, its route and the place of that route's column in `own`.
    routes: Vec<Option<(Route, usize)>>,
}

impl<'a> ChunkMapper<'a> {
    /// `routes` has an entry for each column of `request`. The columns that they lead to are added to `own`.
    pub(super) fn new(
        source: &'a dyn Source,
        additions: &'a Additions,
        request: &'a ReadRequest,
        mut own: ReadRequest,
        routes: Vec<Option<Route>>,
    ) -> Self {
        let nested = routes.iter().flatten().filter(|route| route.is_nested());
        let nested: HashSet<String> = nested.map(|route| fold_name(&route.column)).collect();
        let mut places = HashMap::new();
        let routes = request.columns.iter().zip(routes).map(|(column, route)| {
            let route = route?;
            let place = *places.entry(fold_name(&route.column)).or_insert_with_key(|name| {
                let as_json = nested.contains(name).then(|| Column::new(&route.column, ColumnType::Json));
                own.columns.push(as_json.unwrap_or_else(|| column.renamed(&route.column)));
                own.columns.len() - 1
            });
            Some((route, place))
        });
        Self { source, additions, request, routes: routes.collect(), own }
    }

    /// Turns a `chunk` of the reader's `file` into one of the requested columns.
    pub(super) fn map(&self, file: &str, chunk: Chunk) -> Result<Chunk> {
        let (chunk, mut bad) = (self.with_safe_records(chunk), BTreeMap::new());
        let (count, mut arrays) = (chunk.rows.num_rows(), Vec::new());
        let (mut absent, mut unchanged) = (Vec::new(), Vec::new());
        for (column, route) in self.request.columns.iter().zip(&self.routes) {
            let Some((route, place)) = route else {
                let added = self.additions.value(column, file).transpose()?;
                absent.extend(added.is_none().then(|| column.name.clone()));
                let added = added.map(|value| column.ty.array(&vec![&value; count]));
                arrays.push(added.unwrap_or_else(|| new_null_array(&column.ty.arrow(), count)));
                continue;
            };
            let own = &self.own.columns[*place];
            absent.extend(chunk.absent.contains(&own.name).then(|| column.name.clone()));
            unchanged.extend(chunk.unchanged_in(&own.name).map(|flags| (column.name.clone(), flags.clone())));

            let (array, misfits) = self.values(column, route, own, chunk.rows.column(*place));
            arrays.push(array);
            for (row, error) in misfits {
                bad.entry(row).or_insert_with(|| BadRow {
                    column: Some(column.name.clone()),
                    ..BadRow::new((chunk.origin)(row), error.message(), error.hint().map(String::from))
                });
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(arrow_schema(&self.request.columns), arrays, &options);
        Chunk { rows: rows.map_err(Error::from_cause)?, absent, unchanged, ..chunk }.set_aside(bad)
    }

    /// The values of `column`, given those of the reader's column `own`, into which its `route` leads.
    fn values(&self, column: &Column, route: &Route, own: &Column, given: &ArrayRef) -> (ArrayRef, Misfits) {
        if own.ty == column.ty && !route.is_nested() {
            return (given.clone(), Misfits::new());
        }
        let (mut values, mut broken) = (Vec::new(), Misfits::new());
        for (row, document) in given.as_string::<i32>().iter().enumerate() {
            let value = document.map_or(Ok(None), |document| self.value_in(document, column, route));
            broken.extend(value.is_err().then(|| (row, not_json(&own.name))));
            values.push(value.ok().flatten());
        }
        let values: Vec<Option<&str>> = values.iter().map(Option::as_deref).collect();
        let (array, misfits) = self.source.convert(self.request, column, &values);
        (array, broken.into_iter().chain(misfits).collect())
    }

    /// What `route` leads to in `document`, as JSON for `column`.
    fn value_in<'d>(
        &self,
        document: &'d str,
        column: &Column,
        route: &Route,
    ) -> Result<Option<Cow<'d, str>>, Broken> {
        let Some(mut value) = pick(&self.own.mapping, document, &route.field)? else { return Ok(None) };
        if !route.pruned.is_empty() {
            let pruned: Vec<&str> = route.pruned.iter().map(String::as_str).collect();
            value = prune(&self.own.mapping, &value, &pruned, 0)?.into();
        }
        // A column of text keeps a whole document as text.
        let is_text = column.ty == ColumnType::String && route.field.is_empty() && !value.starts_with('"');
        Ok(Some(if is_text { serde_json::Value::from(value).to_string().into() } else { value }))
    }

    /// `chunk`, with nothing that is excluded in any record or reason.
    fn with_safe_records(&self, chunk: Chunk) -> Chunk {
        let (origin, mapping) = (chunk.origin, self.own.mapping.clone());
        let bad = chunk.bad.into_iter().map(|row| self.map_bad_row(row)).collect();
        Chunk { bad, origin: Box::new(move |row| redacted(&mapping, origin(row))), ..chunk }
    }

    fn map_bad_row(&self, mut row: BadRow) -> BadRow {
        if let Some(name) = row.column.take() {
            if self.own.mapping.hides(&name) {
                (row.reason, row.hint) = (not_json(&name).message().into(), None);
            }
            let place = self
                .routes
                .iter()
                .position(|route| route.as_ref().is_some_and(|(route, _)| same_name(&route.column, &name)));
            row.column = place.map(|at| self.request.columns[at].name.clone());
        }
        BadRow { record: redacted(&self.own.mapping, row.record), ..row }
    }
}

/// It quotes no value, which may hold what is excluded.
fn not_json(column: &str) -> Error {
    Error::refused(format!(
        "a path leads into column {}, which is not JSON within the limits",
        quoted(column)
    ))
}
