//! A batch as a source whose chunks end where the test wants, and which is parsed only once.

use mergeline_core::{
    Error, Result,
    arrow::RecordBatch,
    data::{Column, Row, record_batch},
    source::{Chunk, FileIdentity, FoundColumn, ReadRequest, Record, Source},
};

/// The sizes of the chunks, over and over. One row more than DuckDB's vector, a lone row, and one row more
/// than the size in which many libraries cut their batches.
const CHUNK_ROWS: [usize; 3] = [2_049, 1, 8_193];

pub(super) struct Chunks {
    name: String,
    columns: Vec<Column>,
    chunks: Vec<RecordBatch>,
}

impl Chunks {
    /// `name` must differ wherever the rows do.
    pub(super) fn new(name: String, columns: Vec<Column>, mut rows: &[Row]) -> Result<Self> {
        let mut chunks = Vec::new();
        for size in CHUNK_ROWS.into_iter().cycle() {
            let Some(part @ [_, ..]) = rows.split_off(..size.min(rows.len())) else { break };
            chunks.push(record_batch(&columns, part)?);
        }
        Ok(Self { name, columns, chunks })
    }
}

impl Source for Chunks {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn identify(&self, _file: usize) -> Result<FileIdentity> {
        Ok(FileIdentity::new(&self.name, &self.name))
    }

    fn survey(&self, _request: &ReadRequest) -> Result<Vec<FoundColumn>> {
        Ok(self
            .columns
            .iter()
            .map(|column| FoundColumn::new(&column.name, Some(column.ty.clone())))
            .collect())
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut first_line = 1;
        for chunk in &self.chunks {
            let schema = chunk.schema();
            let places = request.columns.iter().map(|column| schema.index_of(&column.name));
            let rows = places.collect::<Result<Vec<_>, _>>().and_then(|places| chunk.project(&places));
            let rows = rows.map_err(Error::from_cause)?;
            emit(Chunk::new(0, rows, move |row| Record::new(first_line + row as u64, "")))?;
            first_line += chunk.num_rows() as u64;
        }
        Ok(())
    }
}
