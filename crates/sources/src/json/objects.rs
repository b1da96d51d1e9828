//! The records of a block, each with the flat JSON object of its row.

use std::ops::Range;

use crate::{blocks::Block, misfit::Fault, survey::Survey};

pub(crate) struct Objects {
    /// Objects that were written anew follow the file's own text in it.
    pub(super) block: Block,
    pub(super) rows: Vec<Object>,
    /// The columns whose shape a schema gives, so that their values are not looked at.
    pub(super) declared: Survey,
    /// The value that stands for an unchanged one, if any does.
    pub(super) unchanged: Option<&'static str>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Object {
    /// Where the record is, as the file has it.
    pub(super) record: Range<usize>,
    /// Where its row's object is, unless it has none.
    pub(super) json: Result<Range<usize>, Box<Fault>>,
}

/// What becomes of a record.
pub(super) enum Rewrite {
    Keep,
    As(String),
    /// It is no row.
    Skip,
    Bad(Fault),
}

impl Objects {
    pub(crate) fn new(records: Vec<Range<usize>>, block: Block) -> Self {
        let rows = records.into_iter().map(|record| Object { json: Ok(record.clone()), record }).collect();
        Self { block, rows, declared: Survey::default(), unchanged: None, warnings: Vec::new() }
    }

    pub(super) fn text(&self) -> &str {
        &self.block.text
    }

    /// Does with each object what `change` says.
    pub(super) fn rewrite(&mut self, mut change: impl FnMut(&str) -> Rewrite) {
        let text = &mut self.block.text;
        self.rows.retain_mut(|row| {
            let Ok(json) = &row.json else { return true };
            match change(&text[json.clone()]) {
                Rewrite::Keep => {}
                Rewrite::As(json) => {
                    row.json = Ok(text.len()..text.len() + json.len());
                    text.push_str(&json);
                }
                Rewrite::Skip => return false,
                Rewrite::Bad(fault) => row.json = Err(Box::new(fault)),
            }
            true
        });
    }
}
