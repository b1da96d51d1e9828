//! Files of JSON objects, one a line or all in an array. A broken object is one bad row, and spoils no other.
//!
//! A block is first cut into [`Objects`], and brought into one plain form there. From then on it is the same
//! whether it came from lines, an array, Debezium's events or Avro.

mod array;
mod cell;
mod debezium;
mod not_finite;
pub(crate) mod object;
mod objects;
mod rows;
mod shape;

use std::ops::Range;

use mergeline_core::{Result, spec::Envelope};

pub(crate) use self::{
    cell::{Strings, convert_values},
    objects::Objects,
    rows::Rows,
    shape::Observer,
};
use crate::{
    blocks::{Block, MAY_BE_UTF16, TextReader, line_end, line_ends_of},
    limits::ChunkSize,
    parallel::for_each_in_order,
    scan::{Emit, Scan},
    survey::Survey,
};

type Blocks<'a> = Box<dyn Iterator<Item = Result<Block>> + 'a>;
/// Finds the records in a block's text.
type FindRecords = fn(&str) -> Vec<Range<usize>>;

/// Any object may bring a new key, so this reads them all even when the types are known.
pub(crate) fn survey(scan: &Scan) -> Result<Survey> {
    let ((blocks, records), rows) = (open(scan)?, Rows::new(scan));
    let (mut survey, mut first_fault) = (Survey::default(), None);
    for_each_in_order(
        blocks,
        |block| rows.survey(objects(block, records, scan)),
        |(later, fault)| {
            first_fault = first_fault.take().or(fault);
            survey.merge(later).map_err(|error| error.at(&scan.input.name))
        },
    )?;
    match first_fault {
        // With no column to show, the runner could only say that the key is missing.
        Some((line, fault)) if survey.is_empty() => {
            Err(fault.into_error().at(format!("{}:{line}", scan.input.name)))
        }
        _ => Ok(survey),
    }
}

pub(crate) fn read(scan: &Scan, emit: Emit) -> Result<()> {
    let ((blocks, records), rows) = (open(scan)?, Rows::new(scan));
    for_each_in_order(
        blocks,
        |block| rows.read(objects(block, records, scan)),
        |chunk| chunk.map_or(Ok(()), &mut *emit),
    )
}

fn objects(block: Block, records: FindRecords, scan: &Scan) -> Objects {
    let mut objects = Objects::new(records(&block.text), block);
    not_finite::put_in_quotes(&mut objects);
    if scan.options.envelope == Some(Envelope::Debezium) {
        debezium::unwrap(&mut objects, scan);
    }
    objects
}

fn open<'a>(scan: &Scan<'a>) -> Result<(Blocks<'a>, FindRecords)> {
    let (mut text, size) = (TextReader::open(scan)?, ChunkSize::new(&scan.request.columns, 0));
    let head = text.peek(1024)?;
    let first_line = head.trim_start().lines().next().unwrap_or_default().trim_end();
    if first_line.contains('\0') {
        return Err(scan.input.refuse("the first line has NUL bytes").with_hint(MAY_BE_UTF16));
    }
    if first_line == "{" {
        let hint = "write one object a line, as `jq -c .` does, or an array of them; jq before 1.7 rounds long numbers";
        return Err(scan.input.refuse("this is a JSON document, not JSON Lines or an array").with_hint(hint));
    }
    Ok(match array::first_item(head) {
        Some(start) => {
            text.advance(start);
            (Box::new(array::blocks(text, size, scan.input)), array::items)
        }
        None => (Box::new(text.blocks(size, line_end)), lines),
    })
}

/// The lines that are not blank, without their line breaks.
pub(crate) fn lines(text: &str) -> Vec<Range<usize>> {
    let mut next = 0;
    let lines = line_ends_of(text.as_bytes()).chain([text.len()]).filter_map(move |end| {
        let start = std::mem::replace(&mut next, end);
        let line = text[start..end].trim_ascii_end();
        (!line.is_empty()).then_some(start..start + line.len())
    });
    lines.collect()
}
