//! Folders such as `day=2025-03-01`, in which Hive and Spark keep a column that the files themselves lack.

use arrow_array::{Array, RecordBatch};
use mergeline_core::{
    Error, Result,
    data::same_name,
    quoted,
    source::{Chunk, ReadRequest},
};
use percent_encoding::percent_decode_str;

use crate::{
    chunk::{Faults, read_column},
    hints::Context,
    infer::classify,
    input::Input,
    known::{Known, Need},
    names::Names,
    options::{Options, Origin},
    scan::Scan,
    survey::Survey,
};

const NULL_MARKER: &str = "__HIVE_DEFAULT_PARTITION__";
const SET_THE_OPTION: &str = "set `source.hive_partitioning: true`";

/// The key and the value of each such folder between the pipeline's and the file.
fn folders(input: &Input) -> impl Iterator<Item = (String, String)> {
    let mut parts = input.path().split('/');
    parts.next_back();
    let pairs = parts.filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.trim().is_empty());
    pairs.map(|pair| <[&str; 2]>::from(pair).map(unescaped).into())
}

/// Escapes that spell no UTF-8 are taken for text.
fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
}

/// The columns that the folders give, if the option says so, each with its value unless that is NULL.
fn columns(input: &Input, options: &Options) -> Vec<(String, Option<String>)> {
    let folders = folders(input).filter(|_| options.hive_partitioning == Some(true));
    folders
        .map(|(key, value)| {
            (key, Some(value).filter(|value| value != NULL_MARKER && !options.null_if.contains(value)))
        })
        .collect()
}

/// The names that the file's own header must have.
pub(crate) fn header_names(input: &Input, options: &Options, request: &ReadRequest) -> Vec<String> {
    let columns = columns(input, options);
    let given = Names::of_file(columns.iter().map(|(key, _)| key.as_str()), &request.mapping);
    request.header_names.iter().filter(|name| !given.gives(name, &request.mapping)).cloned().collect()
}

/// The hint for a file that lacks the column `name`, if one of its folders would give it.
pub(crate) fn hint_for(name: &str, scan: &Scan) -> Option<String> {
    let mapping = &scan.request.mapping;
    let (key, _) =
        folders(scan.input).find(|(key, _)| Names::of_file([key.as_str()], mapping).gives(name, mapping))?;
    Some(format!("to read it from the folder {}, {SET_THE_OPTION}", quoted(format!("{key}=…"))))
}

/// Adds the folders' columns to the `survey` of a file.
pub(crate) fn add_columns(survey: &mut Survey, scan: &Scan) -> Result<()> {
    if scan.options.hive_partitioning.is_none() && scan.request.stored.is_empty() && !survey.is_empty() {
        let own = Names::of_file(survey.names(), &scan.request.mapping);
        let mut lacking = scan.header_names.iter().filter(|name| !own.gives(name, &scan.request.mapping));
        if let Some((name, hint)) = lacking.find_map(|name| Some((name, hint_for(name, scan)?))) {
            return Err(scan.input.refuse(format!("there is no column {}", quoted(name))).with_hint(hint));
        }
    }
    let columns = columns(scan.input, scan.options);
    if columns.is_empty() {
        return Ok(());
    }
    let known = Known::new(scan.request);
    for (at, (key, value)) in columns.iter().enumerate() {
        if columns[..at].iter().any(|(earlier, _)| same_name(earlier, key)) {
            return Err(scan
                .input
                .refuse(format!("two of the file's folders give the column {}", quoted(key))));
        }
        let shape = survey.column(key)?;
        if let Some(value) = value.as_deref().map(str::trim).filter(|_| known.need(key) == Need::Type) {
            let notation = known.notation(key, scan.options.notation.clone());
            shape.see(|guess| {
                guess.see_text(value, classify(value, &notation, &mut String::new()), &notation)
            });
        }
    }
    Ok(())
}

/// Gives the rows of `chunk` their folders' values or, without the option, warns that it does not.
pub(crate) fn fill(mut chunk: Chunk, scan: &Scan) -> Result<Chunk> {
    if scan.options.hive_partitioning.is_none() {
        chunk.warnings.extend(unread_folders(&chunk, scan).map(|warning| (None, warning)));
    }
    for (key, value) in columns(scan.input, scan.options) {
        let Some(at) = scan.request.columns.iter().position(|column| same_name(&column.name, &key)) else {
            continue;
        };
        let (column, mut faults) = (&scan.request.columns[at], Faults::new());
        let context = Context::new(scan.options, scan.request, column, Origin::CsvField);
        let value =
            column.ty.value_at(&read_column([value.as_deref()].into_iter(), &context, None, &mut faults), 0);
        if let Some((_, fault)) = faults.pop_first() {
            return Err(fault.into_error().at(format!("the folder of {}", scan.input.name)));
        }
        // Some writers keep the column in the files too.
        let (schema, mut arrays, count) = chunk.rows.into_parts();
        if let Some(row) =
            (0..count).find(|&row| arrays[at].is_valid(row) && column.ty.value_at(&arrays[at], row) != value)
        {
            let error = scan.input.refuse_line(
                (chunk.origin)(row).line,
                format!("column {} differs from the file's folder", quoted(&key)),
            );
            return Err(error.with_hint(
                "move the file; or, to go by the files' own values, set `source.hive_partitioning: false`",
            ));
        }
        arrays[at] = column.ty.array(&vec![&value; count]);
        chunk.rows = RecordBatch::try_new(schema, arrays).map_err(Error::from_cause)?;
        chunk.absent.retain(|name| *name != column.name);
    }
    Ok(chunk)
}

fn unread_folders(chunk: &Chunk, scan: &Scan) -> Option<String> {
    let (key, _) = folders(scan.input).find(|(key, _)| {
        let is_in_file = scan
            .request
            .columns
            .iter()
            .any(|column| same_name(&column.name, key) && !chunk.absent.contains(&column.name));
        !is_in_file && scan.request.mapping.name_of(key).is_some()
    })?;
    Some(format!(
        "folders such as {} are not read as columns; {SET_THE_OPTION}, or to `false` if that is meant",
        quoted(format!("{key}=…"))
    ))
}
