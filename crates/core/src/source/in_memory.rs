//! Rows in memory as a [`Source`]. Each value goes to its column by way of its text, so it fits, or makes
//! a bad row, exactly as it would in a file.

use std::{ops::Range, sync::Arc};

use xxhash_rust::xxh3::Xxh3;

use super::{
    chunk::{BadRow, Chunk, Record},
    reader::{FileIdentity, FoundColumn, ReadRequest, Source},
};
use crate::{
    Error, Result,
    data::{Column, Row, Value, record_batch, same_name},
    error::quoted,
};

const CHUNK_ROWS: usize = 8192;

#[derive(Clone)]
pub(super) struct InMemory {
    name: String,
    columns: Arc<[Column]>,
    rows: Arc<[Row]>,
}

impl InMemory {
    pub(super) fn new(name: String, columns: Vec<Column>, rows: Vec<Row>) -> Self {
        Self { name, columns: columns.into(), rows: rows.into() }
    }

    fn record(&self, at: usize) -> Record {
        let names = self.columns.iter().map(|column| column.name.clone());
        let object = Value::Struct(names.zip(self.rows[at].iter().cloned()).collect());
        Record::new(at as u64 + 1, object.to_string())
    }

    /// Each of the `wanted` columns, with its place among ours.
    fn places<'a>(&self, wanted: &'a [Column]) -> Vec<(&'a Column, Option<usize>)> {
        let places =
            wanted.iter().map(|to| self.columns.iter().position(|from| same_name(&from.name, &to.name)));
        wanted.iter().zip(places).collect()
    }

    /// The row at `at` in the wanted columns, or what is wrong with it.
    fn converted(&self, at: usize, places: &[(&Column, Option<usize>)]) -> Result<Row, BadRow> {
        let row = &self.rows[at];
        if row.len() != self.columns.len() {
            let reason = format!("the row has {} values for {} columns", row.len(), self.columns.len());
            return Err(BadRow::new(self.record(at), reason, None));
        }
        let values = places.iter().map(|(to, place)| {
            convert(place.map_or(&Value::Null, |place| &row[place]), to).map_err(|reason| BadRow {
                column: Some(to.name.clone()),
                ..BadRow::new(self.record(at), reason, None)
            })
        });
        values.collect()
    }

    fn chunk(&self, range: Range<usize>, wanted: &[Column]) -> Result<Chunk> {
        let places = self.places(wanted);
        let (mut rows, mut origins, mut bad) = (Vec::new(), Vec::new(), Vec::new());
        for at in range {
            match self.converted(at, &places) {
                Ok(row) => {
                    rows.push(row);
                    origins.push(at);
                }
                Err(row) => bad.push(row),
            }
        }
        let source = self.clone();
        let chunk = Chunk::new(0, record_batch(wanted, &rows)?, move |row| source.record(origins[row]));
        let absent = places.iter().filter(|(_, place)| place.is_none()).map(|(to, _)| to.name.clone());
        Ok(Chunk { bad, absent: absent.collect(), ..chunk })
    }
}

fn convert(value: &Value, to: &Column) -> Result<Value, String> {
    if *value == Value::Null {
        return Ok(Value::Null);
    }
    let text = value.to_string();
    Value::parse(&text, &to.ty)
        .ok_or_else(|| format!("column {} is {}, but {} is not", quoted(&to.name), to.ty, quoted(&text)))
}

fn stop_if_cancelled(request: &ReadRequest) -> Result<()> {
    if request.cancel.is_cancelled() { Err(Error::interrupted()) } else { Ok(()) }
}

impl Source for InMemory {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn identify(&self, _file: usize) -> Result<FileIdentity> {
        let mut hash = Xxh3::new();
        for at in 0..self.rows.len() {
            hash.update(self.record(at).raw.as_bytes());
        }
        Ok(FileIdentity::new(&self.name, format!("{:032x}", hash.digest128())))
    }

    fn survey(&self, request: &ReadRequest) -> Result<Vec<FoundColumn>> {
        stop_if_cancelled(request)?;
        let columns = self.columns.iter().filter(|_| !request.files.is_empty());
        Ok(columns.map(|column| FoundColumn::new(column.name.trim(), Some(column.ty.clone()))).collect())
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let count = if request.files.is_empty() { 0 } else { self.rows.len() };
        for start in (0..count).step_by(CHUNK_ROWS) {
            stop_if_cancelled(request)?;
            emit(self.chunk(start..count.min(start + CHUNK_ROWS), &request.columns)?)?;
        }
        Ok(())
    }
}
