//! An Avro file as blocks of JSON lines: all of its records, or an error.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
    rc::Rc,
};

use apache_avro::{
    Reader,
    schema::{ResolvedSchema, Schema},
    types::Value,
};
use mergeline_core::{Error, Result, quoted};

use super::{
    render::write_json,
    shape::{Shapes, strings_of},
};
use crate::{
    blocks::Block,
    cursor::Cursor,
    guard::{guarded, unreadable},
    json::Strings,
    limits::{ChunkSize, MAX_RECORD, record_too_long},
    scan::Scan,
    survey::Survey,
};

const FORMAT: &str = "Avro";
/// A block with no records still has a count, a length and the file's marker of 16 bytes.
const SHORTEST_BLOCK: u64 = 18;

pub(super) struct AvroFile<'a> {
    scan: &'a Scan<'a>,
    reader: Reader<'static, Counted>,
    bytes_read: Rc<Cell<u64>>,
    records_read: u64,
}

impl<'a> AvroFile<'a> {
    /// Reads the header only.
    pub(super) fn open(scan: &'a Scan<'a>) -> Result<Self> {
        let bytes_read = Rc::default();
        let bytes = Counted { bytes: BufReader::new(scan.input.open()?), count: Rc::clone(&bytes_read) };
        let reader = guarded(scan.input, FORMAT, || Reader::new(bytes))?;
        Ok(Self { scan, reader, bytes_read, records_read: 0 })
    }

    pub(super) fn columns(&self) -> Result<Survey> {
        let schema = self.reader.writer_schema();
        let Schema::Record(record) = schema else {
            return Err(self.scan.input.refuse("the file's values are no records, so they name no columns"));
        };
        let resolved = guarded(self.scan.input, FORMAT, || ResolvedSchema::new(schema))?;
        let (mut survey, mut shapes) = (Survey::default(), Shapes::new(resolved.get_names(), &record.name));
        for field in &record.fields {
            if survey.has(&field.name) {
                return Err(self
                    .scan
                    .input
                    .refuse(format!("the schema names {} twice", quoted(&field.name))));
            }
            *survey.column(&field.name).map_err(|error| error.at(&self.scan.input.name))? =
                shapes.of(&field.schema, 0);
        }
        Ok(survey)
    }

    /// The fields that hold only text, or only bytes.
    pub(super) fn strings(&self) -> impl Iterator<Item = (&str, Strings)> {
        let fields = match self.reader.writer_schema() {
            Schema::Record(record) => &record.fields[..],
            _ => &[],
        };
        fields.iter().filter_map(|field| Some((field.name.as_str(), strings_of(&field.schema)?)))
    }

    /// The next records, if there are any. A record's line is its number.
    pub(super) fn next_block(&mut self, size: ChunkSize) -> Result<Option<Block>> {
        if self.scan.request.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let schema = self.reader.writer_schema().clone();
        let resolved = guarded(self.scan.input, FORMAT, || ResolvedSchema::new(&schema))?;
        let mut block = Block { text: String::new(), first_line: self.records_read + 1, lines: 0 };
        while block.lines < size.rows && block.text.len() < size.bytes {
            let Some(record) = self.next_record()? else { break };
            let start = block.text.len();
            write_json(&record, &schema, resolved.get_names(), &mut block.text);
            (self.records_read, block.lines) = (self.records_read + 1, block.lines + 1);
            if block.text.len() - start > MAX_RECORD {
                return Err(self.scan.input.refuse_line(self.records_read, record_too_long()));
            }
            block.text.push('\n');
        }
        Ok((block.lines > 0).then_some(block))
    }

    /// The library also reports the end at a block with no records, and where the file is cut within a block's
    /// count. At the true end, it finds no byte to read.
    fn next_record(&mut self) -> Result<Option<Value>> {
        loop {
            let before = self.bytes_read.get();
            let record = guarded(self.scan.input, FORMAT, || self.reader.next().transpose())?;
            match (record, self.bytes_read.get() - before) {
                (None, SHORTEST_BLOCK..) => {}
                (None, 1..) => return Err(unreadable(self.scan.input, FORMAT, "it ends within a block")),
                (record, _) => return Ok(record),
            }
        }
    }
}

/// Counts the bytes that are read through it.
struct Counted {
    bytes: BufReader<Cursor>,
    count: Rc<Cell<u64>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&length| self.count.set(self.count.get() + length as u64))
    }
}
