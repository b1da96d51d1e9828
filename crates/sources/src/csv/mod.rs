//! Files of separated values.

mod header;
mod syntax;
mod table;

use mergeline_core::{Result, data::ColumnType, source::Chunk};

use self::{header::Header, table::Table};
use crate::{
    blocks::{Block, Text},
    files::Scan,
    infer::{Guess, classify},
    limits::ChunkSize,
    names::Names,
    notation::trim,
    parallel::for_each_in_order,
    rows::{Rows, Wanted},
    survey::{Shape, Survey},
};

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
    let guess_block = |block: Block| {
        let table = Table::new(&block, &header, scan)?;
        let scratch = &mut String::new();
        let guess_column = |&(at, _): &(usize, _)| {
            let mut guess = Guess::default();
            for field in table.column(at, false).flatten() {
                guess.see(classify(trim(field), &scan.options.notation, scratch));
            }
            guess
        };
        Ok(unknown.iter().map(guess_column).collect::<Vec<_>>())
    };
    for_each_in_order(blocks, guess_block, |guesses| {
        for ((_, name), guess) in unknown.iter().zip(guesses).filter(|(_, guess)| guess.ty().is_some()) {
            survey.column(name)?.merge(Shape::Scalar(guess));
        }
        Ok(())
    })?;
    Ok(survey)
}

pub(crate) fn read(scan: &Scan, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
    let (header, blocks) = open(scan)?;
    let wanted = Wanted::new(scan.file, &scan.request.columns);
    let places: Vec<_> = wanted.columns.iter().map(|column| header.index.find(&column.name)).collect();
    let convert_block = |block: Block| {
        let mut table = Table::new(&block, &header, scan)?;
        if table.records.is_empty() {
            return Ok(None);
        }
        let mut rows = Rows::new(&wanted, table.records.len(), std::mem::take(&mut table.faults));
        for (column, place) in wanted.columns.iter().zip(&places) {
            match place {
                Some(at) => {
                    let fields = table.column(*at, column.ty == ColumnType::String);
                    rows.add_texts(column, fields, &scan.options.notation);
                }
                None => rows.add_absent(column),
            }
        }
        let records = table.records;
        rows.finish(block.into_origin(records)).map(Some)
    };
    for_each_in_order(blocks, convert_block, |chunk| chunk.map_or(Ok(()), &mut *emit))
}

fn open<'a>(scan: &Scan<'a>) -> Result<(Header, impl Iterator<Item = Result<Block>> + use<'a>)> {
    let mut text = Text::open(scan.input, scan.options, &scan.request.cancel)?;
    let header = Header::read(&mut text, scan)?;
    let (delimiter, size) = (header.delimiter, ChunkSize::new(&scan.request.columns, header.names.len()));
    Ok((header, text.blocks(size, move |text, from| syntax::record_end(text, from, delimiter))))
}
