//! Files with one JSON object a line. A broken line is one bad row, and spoils no other.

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
    blocks::{Block, MAY_BE_UTF16, TextReader, line_end, line_ends_of},
    cells::{Cell, Cells},
    chunk::{ChunkBuilder, ChunkSchema, Faults},
    hints::Origin,
    limits::{ChunkSize, check_columns},
    misfit::Fault,
    names::Names,
    notation::Notation,
    parallel::for_each_in_order,
    scan::Scan,
    survey::Survey,
};

/// Any line may bring a new key, so this reads them all even when the types are known.
pub(crate) fn survey(scan: &Scan) -> Result<Survey> {
    let known = Names::of(&scan.request.columns);
    let (mut survey, mut first_fault) = (Survey::default(), None);
    for_each_in_order(
        open(scan)?,
        |block| survey_block(&block, &known, scan),
        |(later, fault)| {
            first_fault = first_fault.take().or(fault);
            survey.merge(later).map_err(|error| error.at(&scan.input.name))
        },
    )?;
    match first_fault {
        // With no column to show, the runner could only say that the key is missing.
        Some((line, fault)) if survey.is_empty() => Err(scan.input.refuse_line(line, fault.reason)),
        _ => Ok(survey),
    }
}

/// The block's columns, with the shapes of those that are not `known`, and its first broken line.
fn survey_block(block: &Block, known: &Names, scan: &Scan) -> Result<(Survey, Option<(u64, Fault)>)> {
    let (mut survey, mut members, mut places) = (Survey::default(), Members::new(), KeyCache::new());
    let mut first_fault = None;
    for line in lines(&block.text) {
        if let Err(fault) = split(&block.text[line.clone()], &mut members) {
            first_fault.get_or_insert_with(|| (block.line_at(line.start), fault));
            continue;
        }
        for (position, (key, value)) in members.iter().enumerate() {
            let place = places
                .get(position, key, || survey.place(key).map(|at| known.find(key).is_none().then_some(at)));
            if let Some(at) = place.map_err(|error| error.at(&scan.input.name))? {
                shape::observe(survey.shape(at), value, 0, &scan.options.notation);
            }
        }
    }
    Ok((survey, first_fault))
}

pub(crate) fn read(scan: &Scan, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
    let reader = Reader {
        scan,
        schema: ChunkSchema::new(scan),
        names: Names::of(&scan.request.columns),
        notation: Notation { decimal_comma: false, ..scan.options.notation.clone() },
    };
    for_each_in_order(open(scan)?, |block| reader.read_block(block), |chunk| chunk.map_or(Ok(()), &mut *emit))
}

/// What all blocks of one file are read with.
struct Reader<'a> {
    scan: &'a Scan<'a>,
    schema: ChunkSchema<'a>,
    names: Names,
    notation: Notation,
}

/// A block's values, as rows with a cell for each requested column.
struct Table<'a> {
    cells: Cells<'a>,
    /// The column of each key, if it is requested.
    places: KeyCache<Option<usize>>,
    /// The last row in which each column was met.
    met_in: Vec<usize>,
}

impl Reader<'_> {
    /// `None` if the block has only blank lines.
    fn read_block(&self, block: Block) -> Result<Option<Chunk>> {
        let (records, width) = (lines(&block.text).collect::<Vec<_>>(), self.schema.columns.len());
        if records.is_empty() {
            return Ok(None);
        }
        let mut cells = Cells::new(&block.text, 0);
        cells.all.resize(records.len() * width, Cell::NULL);
        let mut table = Table { cells, places: KeyCache::new(), met_in: vec![usize::MAX; width] };
        let (mut members, mut faults) = (Members::new(), Faults::new());
        for (row, line) in records.iter().enumerate() {
            let filled = split(&block.text[line.clone()], &mut members)
                .and_then(|()| self.fill_row(&mut table, row, &members));
            faults.extend(filled.err().map(|fault| (row, fault)));
            check_columns(members.len()).map_err(|error| error.at(&self.scan.input.name))?;
        }
        let mut chunk = ChunkBuilder::new(&self.schema, records.len(), faults);
        for (at, column) in self.schema.columns.iter().enumerate() {
            chunk.add_texts(column, table.cells.column(at, width), &self.notation, Origin::Text);
        }
        chunk.finish(block.into_origin(records)).map(Some)
    }

    fn fill_row(&self, table: &mut Table, row: usize, members: &Members) -> Result<(), Fault> {
        let columns = self.schema.columns;
        for (position, (key, value)) in members.iter().enumerate() {
            let Some(at) = table.places.get(position, key, || Ok(self.names.find(key)))? else { continue };
            if std::mem::replace(&mut table.met_in[at], row) == row {
                return Err(Fault::new(format!("the key {} appears twice", quoted(key))));
            }
            table.cells.all[row * columns.len() + at] = self.cell(value, &columns[at], &mut table.cells)?;
        }
        Ok(())
    }

    /// The text from which `column` reads the value `json`.
    fn cell(&self, json: &str, column: &Column, cells: &mut Cells) -> Result<Cell, Fault> {
        match json.as_bytes().first() {
            Some(b'n') => Ok(Cell::NULL),
            _ if !column.ty.is_comparable() => Ok(cells.locate(json)),
            Some(b'"') if !json.contains('\\') => Ok(cells.locate(&json[1..json.len() - 1])),
            Some(b'"') => match serde_json::from_str(json) {
                Ok(Str(text)) => Ok(cells.rewrite(|out| out.push_str(&text))),
                Err(_) => Err(Fault::because(column, json, Fault::new("has half of a surrogate pair"))),
            },
            Some(b'[' | b'{') => Err(Fault::because(column, json, Fault::new("looks like json"))),
            _ if column.ty == ColumnType::Bytes => {
                Err(Fault::misfit(column, json, &self.schema.context(column, &self.notation, Origin::Text)))
            }
            _ => Ok(cells.locate(json)),
        }
    }
}

fn open<'a>(scan: &Scan<'a>) -> Result<impl Iterator<Item = Result<Block>> + use<'a>> {
    let mut text = TextReader::open(scan.input, scan.options, &scan.request.cancel)?;
    let first_line = text.peek(1024)?.trim_start().lines().next().unwrap_or_default().trim_end();
    if first_line.contains('\0') {
        return Err(scan.input.refuse("the first line has NUL bytes").with_hint(MAY_BE_UTF16));
    }
    if matches!(first_line, "[" | "{") || first_line.starts_with("[{") {
        let filter = if first_line == "{" { "." } else { "'.[]'" };
        let hint =
            format!("write one object a line, as `jq -c {filter}` does; jq before 1.7 rounds long numbers");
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
            Some(rest) if rest.starts_with("NaN") || rest.starts_with("Infinity") => fault.with_hint(
                "JSON has no NaN or Infinity: write null or, if the column is `float64`, put it in quotes",
            ),
            _ => fault,
        }
    })?;
    match members.iter().any(|(key, _)| key.trim().is_empty()) {
        true => Err(Fault::new("a key is empty, and so names no column")),
        false => Ok(()),
    }
}
