//! One pass over one file: all that the reader of a format is given.

use mergeline_core::{
    source::{Chunk, ReadRequest},
    spec::Format,
};

use crate::{input::Input, options::Options};

#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    /// The file's place in the batch.
    pub(crate) file: usize,
    pub(crate) input: &'a Input,
    pub(crate) format: Format,
    pub(crate) options: &'a Options,
    pub(crate) request: &'a ReadRequest,
    /// The names that the file's header must have: those of the request, less any that its folders give.
    pub(crate) header_names: &'a [String],
}

/// Takes a file's chunks, in order.
pub(crate) type Emit<'a> = &'a mut dyn FnMut(Chunk) -> mergeline_core::Result<()>;

impl Scan<'_> {
    /// `text` of the file for a message, unless it may hold what is excluded.
    pub(crate) fn quoted(&self, text: &str) -> String {
        if self.request.mapping.hides_anything() { "(withheld)".into() } else { mergeline_core::quoted(text) }
    }
}
