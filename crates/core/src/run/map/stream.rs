//! The mapping of a reader's rows, as a [`Source`] around that reader.
//!
//! The reader is asked for columns by its own names, in the table's types. A column that a path leads into is
//! asked for as JSON, and taken apart here.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, cast::AsArray, new_null_array};

use super::{
    added::Additions,
    documents::{pick, prune},
    redact::redacted,
    routes::{Route, Surveyed},
};
use crate::{
    Error, Result,
    data::{Column, ColumnType, arrow_schema, fold_name, same_name},
    error::quoted,
    source::{BadRow, Chunk, FileIdentity, FoundColumn, Mapping, ReadRequest, Source},
};

/// Surveys `source` for a `request` in the table's names. Gives its columns, and a source that has them.
pub(in crate::run) fn survey_mapped(
    source: Arc<dyn Source>,
    request: &ReadRequest,
    mapping: Mapping,
    additions: Additions,
    ignores_new_fields: bool,
) -> Result<(Arc<dyn Source>, Surveyed)> {
    let mut mapped = Mapped { source, mapping, additions, routes: HashMap::new(), found: Vec::new() };
    let own = mapped.source.survey(&mapped.survey_request(request))?;
    let mut surveyed = Surveyed::new(&mapped.mapping, &own)?;
    if ignores_new_fields {
        surveyed.prune_new_fields(&request.columns);
    }
    mapped.additions.append_to(&mut surveyed.found)?;
    if mapped.mapping.changes_nothing()
        && mapped.additions.is_empty()
        && !surveyed.routes.values().any(Route::is_nested)
    {
        return Ok((mapped.source, surveyed));
    }
    (mapped.routes, mapped.found) = (surveyed.routes.clone(), surveyed.found.clone());
    Ok((Arc::new(mapped), surveyed))
}

struct Mapped {
    source: Arc<dyn Source>,
    mapping: Mapping,
    additions: Additions,
    routes: HashMap<String, Route>,
    found: Vec<FoundColumn>,
}

/// How one read gets the columns that it was asked for.
struct Reading<'a> {
    request: &'a ReadRequest,
    /// What the reader is asked for in turn.
    own: ReadRequest,
    /// For each requested column, its route and the place of that route's column in `own`.
    routes: Vec<Option<(Route, usize)>>,
}

impl Mapped {
    /// The way to the column `name`. If the batch lacks it, the reader is asked all the same, and says what
    /// that means in its format.
    fn route(&self, name: &str) -> Option<Route> {
        let is_added = self.additions.has(name);
        let known = self.routes.get(&fold_name(name)).cloned();
        known.or_else(|| {
            self.mapping.path_to(name).filter(|_| !is_added).map(|path| Route::new(&self.mapping, path, ""))
        })
    }

    /// `request` in the reader's names, with no columns yet.
    fn own_request(&self, request: &ReadRequest) -> ReadRequest {
        let own_names = |names: &[String]| {
            names.iter().filter_map(|name| Some(self.route(name)?.column)).collect::<Vec<_>>()
        };
        ReadRequest {
            columns: Vec::new(),
            stored: own_names(&request.stored),
            required: own_names(&request.required),
            key: own_names(&request.key),
            partition_column: own_names(request.partition_column.as_slice()).pop(),
            header_names: own_names(&request.header_names),
            mapping: self.mapping.clone(),
            ..request.clone()
        }
    }

    /// A column that a path leads into counts as unknown, since the types of its fields are needed.
    fn survey_request(&self, request: &ReadRequest) -> ReadRequest {
        let known = request
            .columns
            .iter()
            .filter_map(|column| Some(column.renamed(self.route(&column.name)?.column)));
        let known = known.filter(|column| !self.mapping.lifts_from(&column.name));
        ReadRequest { columns: known.collect(), ..self.own_request(request) }
    }

    fn reading<'a>(&self, request: &'a ReadRequest) -> Reading<'a> {
        let routes: Vec<Option<Route>> =
            request.columns.iter().map(|column| self.route(&column.name)).collect();
        let nested: HashSet<String> = routes
            .iter()
            .flatten()
            .filter(|route| route.is_nested())
            .map(|route| fold_name(&route.column))
            .collect();
        let (mut own, mut places) = (self.own_request(request), HashMap::new());
        let routes = request.columns.iter().zip(routes).map(|(column, route)| {
            let (route, name) = route.map(|route| (route.clone(), fold_name(&route.column)))?;
            let place = *places.entry(name).or_insert_with_key(|name| {
                let as_json = nested.contains(name).then(|| Column::new(&route.column, ColumnType::Json));
                own.columns.push(as_json.unwrap_or_else(|| column.renamed(&route.column)));
                own.columns.len() - 1
            });
            Some((route, place))
        });
        Reading { request, routes: routes.collect(), own }
    }

    /// Turns a `chunk` of the reader's `file` into one of the requested columns.
    fn map(&self, reading: &Reading<'_>, file: &str, mut chunk: Chunk) -> Result<Chunk> {
        if !chunk.rows.columns().iter().map(|array| array.data_type().clone()).eq(reading
            .own
            .columns
            .iter()
            .map(|column| column.ty.arrow()))
        {
            return Err(Error::fatal("the source gave a chunk with other columns than it was asked for"));
        }
        chunk.bad = chunk.bad.into_iter().map(|row| self.map_bad_row(reading, row)).collect();
        let (origin, mapping) = (chunk.origin, self.mapping.clone());
        chunk.origin = Box::new(move |row| redacted(&mapping, origin(row)));

        let (count, mut misfits) = (chunk.rows.num_rows(), BTreeMap::new());
        let (mut arrays, mut absent, mut unchanged) = (Vec::new(), Vec::new(), Vec::new());
        for (column, route) in reading.request.columns.iter().zip(&reading.routes) {
            let Some((route, place)) = route else {
                let added = self.additions.value(column, file).transpose()?;
                absent.extend(added.is_none().then(|| column.name.clone()));
                arrays.push(added.map_or_else(
                    || new_null_array(&column.ty.arrow(), count),
                    |value| column.ty.array(&vec![&value; count]),
                ));
                continue;
            };
            let (own, values) = (&reading.own.columns[*place], chunk.rows.column(*place));
            absent.extend(chunk.absent.contains(&own.name).then(|| column.name.clone()));
            let flags = chunk.unchanged.iter().find(|(name, _)| *name == own.name);
            unchanged.extend(flags.map(|(_, flags)| (column.name.clone(), flags.clone())));
            if own.ty == column.ty && !route.is_nested() {
                arrays.push(values.clone());
                continue;
            }
            let (array, errors) = self.take_apart(reading.request, column, route, values);
            arrays.push(array);
            for (row, error) in errors {
                misfits.entry(row).or_insert_with(|| BadRow {
                    column: Some(column.name.clone()),
                    ..BadRow::new((chunk.origin)(row), error.message(), error.hint().map(String::from))
                });
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows =
            RecordBatch::try_new_with_options(arrow_schema(&reading.request.columns), arrays, &options);
        Chunk { rows: rows.map_err(Error::from_cause)?, absent, unchanged, ..chunk }.set_aside(misfits)
    }

    /// The values of `column`, which lie at `route` in the JSON `documents`, and those that do not fit it.
    fn take_apart(
        &self,
        request: &ReadRequest,
        column: &Column,
        route: &Route,
        documents: &ArrayRef,
    ) -> (ArrayRef, Vec<(usize, Error)>) {
        let pruned: Vec<&str> = route.pruned.iter().map(String::as_str).collect();
        let values = documents.as_string::<i32>().iter().map(|document| {
            let mut value = pick(&self.mapping, document?, &route.field)?;
            if !pruned.is_empty() {
                value = prune(&self.mapping, &value, &pruned, 0).into();
            }
            // A CSV field that holds a document is text unless it is declared, and stays so.
            let is_text =
                column.ty == ColumnType::String && route.field.is_empty() && !value.starts_with('"');
            Some(if is_text { serde_json::Value::from(value).to_string().into() } else { value })
        });
        let values: Vec<Option<Cow<str>>> = values.collect();
        self.source.convert(request, column, &values.iter().map(Option::as_deref).collect::<Vec<_>>())
    }

    fn map_bad_row(&self, reading: &Reading<'_>, mut row: BadRow) -> BadRow {
        if let Some(name) = row.column.take() {
            if self.mapping.hides(&name) {
                row.reason = format!("column {} is not JSON within the limits", quoted(&name));
                row.hint = None;
            }
            let mut routes = reading.request.columns.iter().zip(&reading.routes);
            let first = routes
                .find(|(_, route)| route.as_ref().is_some_and(|(route, _)| same_name(&route.column, &name)));
            row.column = first.map(|(column, _)| column.name.clone());
        }
        BadRow { record: redacted(&self.mapping, row.record), ..row }
    }
}

impl Source for Mapped {
    fn names(&self) -> Vec<String> {
        self.source.names()
    }

    fn identify(&self, file: usize) -> Result<FileIdentity> {
        self.source.identify(file)
    }

    fn survey(&self, _: &ReadRequest) -> Result<Vec<FoundColumn>> {
        Ok(self.found.clone())
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let (reading, names) = (self.reading(request), self.names());
        self.source.read(&reading.own, &mut |chunk| {
            let name =
                names.get(chunk.file).ok_or_else(|| Error::fatal("the source gave a chunk of no file"))?;
            let file = self.source.path(chunk.file).unwrap_or_else(|| name.clone());
            emit(self.map(&reading, &file, chunk)?)
        })
    }
}
