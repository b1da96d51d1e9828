//! A spool as the runner reads it.

use std::sync::Arc;

use mergeline_core::{
    Error, Result,
    source::{Chunk, FileIdentity, FoundColumn, ReadRequest, Source},
};

use super::{
    block::{Block, Row},
    chunk::{chunk, places},
    writer::Spool,
};
use crate::field::Field;

pub(crate) struct Spooled {
    name: String,
    fields: Arc<[Field]>,
    spool: Spool,
    /// Whether each of the spool's rows is in the batch. Those beyond its end are.
    is_kept: Vec<bool>,
}

impl Spooled {
    /// Messages and `history` call it `name`.
    pub(crate) fn new(name: String, fields: Vec<Field>, spool: Spool) -> Self {
        Self { name, fields: fields.into(), spool, is_kept: Vec::new() }
    }

    pub(crate) fn keeping(self, is_kept: Vec<bool>) -> Self {
        Self { is_kept, ..self }
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(crate) fn for_each_row(&self, mut take: impl FnMut(Row<'_>)) -> Result<()> {
        self.for_each_block(|block| {
            (0..block.len()).for_each(|at| take(block.row(at)));
            Ok(())
        })
    }

    fn for_each_block(&self, mut take: impl FnMut(Block) -> Result<()>) -> Result<()> {
        let (mut is_kept, mut offset, mut at) = (self.is_kept.iter().copied(), 0, 0);
        while let Some(bytes) = self.spool.file.block(at)? {
            let block =
                Block::parse(bytes, self.fields.clone(), offset, &mut || is_kept.next().unwrap_or(true))?;
            (offset, at) = (offset + block.len(), at + 1);
            take(block)?;
        }
        Ok(())
    }
}

impl Source for Spooled {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    /// A query's rows may come in any order, which must not make them another batch.
    fn identify(&self, _file: usize) -> Result<FileIdentity> {
        let (all, mut count, mut sum) = (Vec::from_iter(0..self.fields.len()), 0_u64, 0_u64);
        self.for_each_row(|row| (count, sum) = (count + 1, sum.wrapping_add(row.hash(&all))))?;
        Ok(FileIdentity::new(&self.name, format!("{count} rows, {sum:016x}")))
    }

    fn survey(&self, _request: &ReadRequest) -> Result<Vec<FoundColumn>> {
        let found = self.fields.iter().map(|field| {
            let mut found = FoundColumn::new(field.name.trim(), field.is_typed.then(|| field.ty.clone()));
            (found.may_be_unchanged, found.is_position) = (field.has_gaps, field.is_position);
            found
        });
        Ok(found.collect())
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        if request.files.is_empty() {
            return Ok(());
        }
        let places = places(&self.fields, request);
        self.for_each_block(|block| match request.cancel.is_cancelled() {
            true => Err(Error::interrupted()),
            false => emit(chunk(block, &places, request)?),
        })
    }
}
