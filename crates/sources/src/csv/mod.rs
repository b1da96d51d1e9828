//! Files of separated values: a header, then blocks of records that are parsed in parallel.

mod candidate;
mod header;
mod syntax;
mod table;
mod title;

use mergeline_core::{Result, data::ColumnType, source::Chunk};

use self::{header::Header, table::Table};
use crate::{
    blocks::{Block, TextReader},
    chunk::{ChunkBuilder, ChunkSchema},
    hints::Origin,
    infer::{Guess, classify},
    limits::ChunkSize,
    names::Names,
    notation::trim,
    parallel::for_each_in_order,
    scan::Scan,
    survey::{Shape, Survey},
};

/// The header's columns. The rows are read only if the type of some column is not known.
pub(crate) fn survey(scan: &Scan) -> Result<Survey> {
    let (header, blocks) = open(scan)?;
    let known = Names::of(&scan.request.columns);
    let mut survey = Survey::default();
    let mut unknown = Vec::new();
    for (at, name) in header.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        survey.column(name)?;
        unknown.extend(known.find(name).is_none().then_some((at, name)));
    }
    if unknown.is_empty() {
        return Ok(survey);
    }
    let places: Vec<usize> = unknown.iter().map(|(at, _)| *at).collect();
    for_each_in_order(
        blocks,
        |block| guess_types(&block, &header, &places, scan),
        |guesses| {
            for ((_, name), guess) in unknown.iter().zip(guesses).filter(|(_, guess)| guess.ty().is_some()) {
                survey.column(name)?.merge(Shape::Scalar(guess));
            }
            Ok(())
        },
    )?;
    Ok(survey)
}

/// A guess for the column at each of `places`.
fn guess_types(block: &Block, header: &Header, places: &[usize], scan: &Scan) -> Result<Vec<Guess>> {
    let table = Table::new(block, header, scan)?;
    let scratch = &mut String::new();
    let guesses = places.iter().map(|&at| {
        let mut guess = Guess::default();
        for field in table.column(at, false).flatten().map(trim) {
            guess.see_text(field, classify(field, &scan.options.notation, scratch));
        }
        guess
    });
    Ok(guesses.collect())
}

pub(crate) fn read(scan: &Scan, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
    let (header, blocks) = open(scan)?;
    let schema = ChunkSchema::new(scan);
    for_each_in_order(
        blocks,
        |block| to_chunk(block, &header, &schema, scan),
        |chunk| chunk.map_or(Ok(()), &mut *emit),
    )
}

/// `None` if the block has only blank records.
fn to_chunk(block: Block, header: &Header, schema: &ChunkSchema, scan: &Scan) -> Result<Option<Chunk>> {
    let mut table = Table::new(&block, header, scan)?;
    if table.records.is_empty() {
        return Ok(None);
    }
    let mut chunk = ChunkBuilder::new(schema, table.records.len(), std::mem::take(&mut table.faults));
    for column in schema.columns {
        match header.index.find(&column.name) {
            Some(at) => {
                let fields = table.column(at, column.ty == ColumnType::String);
                chunk.add_texts(
                    column,
                    fields,
                    &scan.options.notation,
                    Origin::CsvField(&scan.options.null_if),
                );
            }
            None => chunk.add_absent(column),
        }
    }
    let records = table.records;
    chunk.finish(block.into_origin(records)).map(Some)
}

fn open<'a>(scan: &Scan<'a>) -> Result<(Header, impl Iterator<Item = Result<Block>> + use<'a>)> {
    let mut text = TextReader::open(scan.input, scan.options, &scan.request.cancel)?;
    let header = Header::read(&mut text, scan)?;
    let (delimiter, size) = (header.delimiter, ChunkSize::new(&scan.request.columns, header.names.len()));
    Ok((header, text.blocks(size, move |text, from| syntax::record_end(text, from, delimiter))))
}
