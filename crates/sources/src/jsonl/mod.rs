//! Files with one JSON object a line.

mod object;
mod shape;

use std::ops::Range;

use mergeline_core::{
    Result,
    data::{Column, ColumnType},
    quoted,
    source::Chunk,
};

use self::object::{KeyCache, Members, Str};
use crate::{
    blocks::{Block, Text, line_end, line_ends_of},
    cells::{Cell, Cells},
    files::Scan,
    limits::{ChunkSize, check_columns},
    misfit::Fault,
    names::Names,
    notation::Notation,
    parallel::for_each_in_order,
    rows::{Faults, Rows, Wanted},
    survey::Survey,
};

/// Any line may bring a new key, so this reads them all even when the types are known.
pub(crate) fn survey(scan: &Scan) -> Result<Survey> {
    let known = Names::of(&scan.request.columns);
    let survey_block = |block: Block| {
        let (mut survey, mut members, mut places) = (Survey::default(), Members::new(), KeyCache::new());
        let mut first_fault = None;
        for line in lines(&block.text) {
            if let Err(fault) = split(&block.text[line.clone()], &mut members) {
                first_fault.get_or_insert_with(|| (block.line_at(line.start), fault));
                continue;
            }
            for (position, (key, value)) in members.iter().enumerate() {
                let find = || survey.place(key).map(|at| known.find(key).is_none().then_some(at));
                let place = places.get(position, key, find);
                if let Some(at) = place.map_err(|error| error.at(&scan.input.name))? {
                    shape::observe(survey.shape(at), value, 0, &scan.options.notation);
                }
            }
        }
        Ok((survey, first_fault))
    };
    let (mut survey, mut first_fault) = (Survey::default(), None);
    for_each_in_order(open(scan)?, survey_block, |(later, fault)| {
        first_fault = first_fault.take().or(fault);
        survey.merge(later).map_err(|error| error.at(&scan.input.name))
    })?;
    match first_fault {
        // With no column to show, the runner could only say that the key is missing.
        Some((line, fault)) if survey.is_empty() => Err(scan.input.refuse_line(line, fault.reason)),
        _ => Ok(survey),
    }
}

pub(crate) fn read(scan: &Scan, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
    let notation = Notation { decimal_comma: false, ..scan.options.notation.clone() };
    let wanted = Wanted::new(scan.file, &scan.request.columns);
    let (names, width) = (Names::of(wanted.columns), wanted.columns.len());
    let convert_block = |block: Block| {
        let records: Vec<_> = lines(&block.text).collect();
        if records.is_empty() {
            return Ok(None);
        }
        let mut cells = Cells::new(&block.text, 0);
        cells.all.resize(records.len() * width, Cell::NULL);
        let (mut members, mut places, mut faults) = (Members::new(), KeyCache::new(), Faults::new());
        // The last row in which each column was met.
        let mut met_in = vec![usize::MAX; width];
        for (row, line) in records.iter().enumerate() {
            let mut fill = || {
                split(&block.text[line.clone()], &mut members)?;
                for (position, (key, value)) in members.iter().enumerate() {
                    let Some(at) = places.get(position, key, || Ok(names.find(key)))? else { continue };
                    if std::mem::replace(&mut met_in[at], row) == row {
                        return Err(Fault::new(format!("the key {} appears twice", quoted(key))));
                    }
                    cells.all[row * width + at] = cell(value, &wanted.columns[at], &mut cells, &notation)?;
                }
                Ok(())
            };
            faults.extend(fill().err().map(|fault| (row, fault)));
            check_columns(members.len()).map_err(|error| error.at(&scan.input.name))?;
        }
        let mut rows = Rows::new(&wanted, records.len(), faults);
        for (at, column) in wanted.columns.iter().enumerate() {
            rows.add_texts(column, cells.column(at, width), &notation);
        }
        rows.finish(block.into_origin(records)).map(Some)
    };
    for_each_in_order(open(scan)?, convert_block, |chunk| chunk.map_or(Ok(()), &mut *emit))
}

fn open<'a>(scan: &Scan<'a>) -> Result<impl Iterator<Item = Result<Block>> + use<'a>> {
    let mut text = Text::open(scan.input, scan.options, &scan.request.cancel)?;
    let first_line = text.peek(1024)?.trim_start().lines().next().unwrap_or_default().trim_end();
    if first_line.contains('\0') {
        let hint = "if the file is UTF-16 with no BOM, set `source.encoding: utf-16le`";
        return Err(scan.input.refuse("the first line has NUL bytes").with_hint(hint));
    }
    if matches!(first_line, "[" | "{") || first_line.starts_with("[{") {
        let hint = "write one object a line, as `jq -c '.[]'` does with an array";
        return Err(scan.input.refuse("this is a JSON document, not JSON Lines").with_hint(hint));
    }
    Ok(text.blocks(ChunkSize::new(&scan.request.columns, 0), line_end))
}

/// The lines that are not blank, without their line breaks.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    line_ends_of(text.as_bytes()).chain([text.len()]).filter_map(move |end| {
        let start = std::mem::replace(&mut next, end);
        let line = text[start..end].trim_ascii_end();
        (!line.is_empty()).then_some(start..start + line.len())
    })
}

fn split<'a>(line: &'a str, members: &mut Members<'a>) -> Result<(), Fault> {
    object::split(line, members).map_err(|error| {
        if error.is_data() {
            return Fault::new(format!("{} is not a JSON object", quoted(line)));
        }
        let message = error.to_string();
        let what = message.split(" at line ").next().unwrap_or_default();
        let fault = Fault::new(format!("the line is not valid JSON: {what} at byte {}", error.column()));
        match line.get(error.column().saturating_sub(1)..) {
            Some(rest) if rest.starts_with("NaN") || rest.starts_with("Infinity") => {
                fault.with_hint("JSON has no NaN or Infinity: write it in quotes, or write null")
            }
            _ => fault,
        }
    })?;
    match members.iter().any(|(key, _)| key.trim().is_empty()) {
        true => Err(Fault::new("a key is empty, and so names no column")),
        false => Ok(()),
    }
}

/// The text from which `column` reads the value `json`.
fn cell(json: &str, column: &Column, cells: &mut Cells, notation: &Notation) -> Result<Cell, Fault> {
    match json.as_bytes().first() {
        Some(b'n') => Ok(Cell::NULL),
        _ if !column.ty.is_comparable() => Ok(cells.locate(json)),
        Some(b'"') if !json.contains('\\') => Ok(cells.locate(&json[1..json.len() - 1])),
        Some(b'"') => match serde_json::from_str(json) {
            Ok(Str(text)) => Ok(cells.rewrite(|out| out.push_str(&text))),
            Err(_) => Err(Fault::because(column, json, Fault::new("has half of a surrogate pair"))),
        },
        Some(b'[' | b'{') => Err(Fault::because(column, json, Fault::new("looks like json"))),
        _ if column.ty == ColumnType::Bytes => Err(Fault::misfit(column, json, notation)),
        _ => Ok(cells.locate(json)),
    }
}
