//! Avro container files. Their schema gives the columns, and each record is written out as a line of JSON and read
//! as one, so both formats have the same rules and the same messages.

mod file;
mod render;
mod shape;

use mergeline_core::Result;

use self::file::AvroFile;
use crate::{
    json::{self, Objects, Rows},
    limits::ChunkSize,
    parallel::for_each_in_order,
    scan::{Emit, Scan},
    survey::Survey,
};

pub(crate) fn survey(scan: &Scan) -> Result<Survey> {
    AvroFile::open(scan)?.columns()
}

pub(crate) fn read(scan: &Scan, emit: Emit) -> Result<()> {
    let (mut file, mut rows) = (AvroFile::open(scan)?, Rows::new(scan));
    file.strings().for_each(|(name, strings)| rows.declare(name, strings));
    let own = file.columns()?;
    let absent: Vec<String> =
        scan.request.columns.iter().map(|column| column.name.clone()).filter(|name| !own.has(name)).collect();
    let size = ChunkSize::new(&scan.request.columns, 0);
    for_each_in_order(
        std::iter::from_fn(|| file.next_block(size).transpose()),
        |block| rows.read(Objects::new(json::lines(&block.text), block)),
        |chunk| {
            chunk.into_iter().try_for_each(|mut chunk| {
                chunk.absent = absent.clone();
                emit(chunk)
            })
        },
    )
}
