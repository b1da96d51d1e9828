//! The contract of [`Source`], checked on one batch with no runner and no sink. Its calls block.

use std::collections::BTreeSet;

use mergeline_core::{
    CancellationToken, Error, ErrorKind, Result,
    data::{Column, ColumnType, Row, Value, arrow_schema, fold_name, same_name},
    source::{Chunk, FileIdentity, ReadRequest, Source},
    spec::Pipeline,
};

use crate::snapshot::{comparable_text, rows_of};

/// What a batch holds, in a form that two openings of one batch have in common.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Content {
    pub identities: Vec<FileIdentity>,
    /// Each row as text, in order.
    pub rows: Vec<String>,
}

/// Fails unless the `rule` holds.
pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::refused(rule)) }
}

/// Checks every promise that `source` makes as a batch of `pipeline`, and gives what it holds.
pub(super) fn check(source: &dyn Source, pipeline: &Pipeline) -> Result<Content> {
    let identities = check_identities(source)?;
    let mut request = ReadRequest::default();
    request.files = (0..identities.len()).collect();
    request.columns = pipeline.target().columns.clone();
    request.header_names = match &pipeline.target().partition_by {
        Some(by) if !pipeline.intake().keyed => vec![by.field.clone()],
        _ => pipeline.target().primary_key.clone(),
    };
    request.columns = check_survey(source, &request)?;

    let rows = read(source, &request)?;
    require(lines(&read(source, &request)?) == lines(&rows), "a second `read` must give the same rows")?;
    check_other_columns(source, &request, &rows)?;
    check_files_are_chosen(source, &request, &rows)?;
    if !rows.is_empty() {
        check_stops_at_error(source, &request)?;
        check_heeds_cancel(source, &request)?;
    }
    require(check_identities(source)? == identities, "`identify` must give the same after a `read`")?;
    Ok(Content { identities, rows: lines(&rows) })
}

fn check_identities(source: &dyn Source) -> Result<Vec<FileIdentity>> {
    let names = source.names();
    require(source.names() == names, "`names` must give the same each time")?;
    let identities: Vec<_> = (0..names.len()).map(|file| source.identify(file)).collect::<Result<_>>()?;
    let paths: BTreeSet<_> = identities.iter().map(|identity| &identity.path).collect();
    require(paths.len() == names.len(), "`identify` must give each file a path of its own")?;
    Ok(identities)
}

/// The columns that the survey finds, with the types that the runner would give them.
fn check_survey(source: &dyn Source, request: &ReadRequest) -> Result<Vec<Column>> {
    let found = source.survey(request)?;
    require(source.survey(request)? == found, "a second `survey` must find the same columns")?;
    let names: BTreeSet<_> = found.iter().map(|column| fold_name(&column.name)).collect();
    require(names.len() == found.len(), "`survey` must list each column once")?;

    let columns = found.into_iter().map(|found| {
        let declared = request.columns.iter().find(|column| same_name(&column.name, &found.name));
        let ty = declared.map(|column| column.ty.clone()).or(found.ty);
        Column::new(found.name, ty.unwrap_or(ColumnType::String))
    });
    let mut known = request.clone();
    known.columns = columns.collect();
    let again: BTreeSet<_> = source.survey(&known)?.iter().map(|column| fold_name(&column.name)).collect();
    require(again == names, "`survey` must also list the columns whose types are known")?;
    Ok(known.columns)
}

/// All rows, each of which must fit.
fn read(source: &dyn Source, request: &ReadRequest) -> Result<Vec<Row>> {
    let (mut rows, mut last_file, mut broken) = (Vec::new(), 0, None);
    source.read(request, &mut |chunk| {
        // It is kept and not returned, since whether errors come back is a check of its own.
        match check_chunk(&chunk, request, last_file) {
            Ok(()) => rows.extend(rows_of(&chunk, &request.columns)),
            Err(error) => drop(broken.get_or_insert(error)),
        }
        last_file = chunk.file;
        Ok(())
    })?;
    broken.map_or(Ok(rows), Err)
}

fn check_chunk(chunk: &Chunk, request: &ReadRequest, last_file: usize) -> Result<()> {
    let has_schema = chunk.rows.schema() == arrow_schema(&request.columns);
    require(has_schema, "a chunk must have exactly the `arrow_schema` of the requested columns")?;
    let is_in_order = request.files.contains(&chunk.file) && chunk.file >= last_file;
    require(is_in_order, "chunks must come from the requested files only, in their order")?;
    let are_requested =
        chunk.absent.iter().all(|name| request.columns.iter().any(|column| column.name == *name));
    require(are_requested, "a chunk's `absent` must name columns as the request does")?;
    if let Some(bad) = chunk.bad.first() {
        let rule = "`read` must find every row to fit the types that `survey` found";
        return Err(Error::refused(format!("{rule}, but at line {}: {}", bad.record.line, bad.reason)));
    }
    let mut ends = [0, chunk.rows.num_rows().saturating_sub(1)].into_iter().take(chunk.rows.num_rows());
    require(ends.all(|row| (chunk.origin)(row).line > 0), "a chunk's `origin` must count lines from 1")
}

/// A table has its own order and spelling of columns, may lack some of the source's, and may have more.
fn check_other_columns(source: &dyn Source, request: &ReadRequest, rows: &[Row]) -> Result<()> {
    let mut other = request.clone();
    let kept =
        request.columns.iter().skip(1).rev().map(|column| column.renamed(column.name.to_ascii_uppercase()));
    other.columns = kept.chain([Column::new("not_in_the_source", ColumnType::Date)]).collect();
    let expected: Vec<Row> =
        rows.iter().map(|row| row.iter().skip(1).rev().cloned().chain([Value::Null]).collect()).collect();
    require(
        lines(&read(source, &other)?) == lines(&expected),
        "`read` must match columns by name in any letter case, and give NULL in one that it lacks",
    )
}

/// The runner leaves out the files that it has loaded before.
fn check_files_are_chosen(source: &dyn Source, request: &ReadRequest, rows: &[Row]) -> Result<()> {
    let (mut part, mut joined) = (request.clone(), Vec::new());
    for half in <[_; 2]>::from(request.files.split_at(request.files.len() / 2)) {
        part.files = half.to_vec();
        joined.extend(read(source, &part)?);
    }
    require(lines(&joined) == lines(rows), "`read` must give the rows of the requested files only")
}

fn check_stops_at_error(source: &dyn Source, request: &ReadRequest) -> Result<()> {
    let mut calls = 0;
    let result = source.read(request, &mut |_| {
        calls += 1;
        Err(Error::new(ErrorKind::Stale, "the test wants no more rows"))
    });
    let is_passed_on = result.is_err_and(|error| error.kind() == ErrorKind::Stale);
    require(calls == 1 && is_passed_on, "`read` must stop at the first error of `emit`, and return it")
}

fn check_heeds_cancel(source: &dyn Source, request: &ReadRequest) -> Result<()> {
    let mut cancelled = request.clone();
    cancelled.cancel = CancellationToken::new();
    cancelled.cancel.cancel();
    let result = source.read(&cancelled, &mut |_| Ok(()));
    let is_interrupted = result.is_err_and(|error| error.kind() == ErrorKind::Interrupted);
    require(is_interrupted, "a cancelled `read` must fail with `Error::interrupted`")
}

/// Rows as text, in which a NaN equals itself.
fn lines(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| row.iter().map(comparable_text).collect::<Vec<_>>().join(" | ")).collect()
}
