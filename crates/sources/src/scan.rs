//! One pass over one file: all that the reader of a format is given.

use mergeline_core::{source::ReadRequest, spec::Format};

use crate::{input::Input, options::Options};

pub(crate) struct Scan<'a> {
    /// The file's place in the batch.
    pub(crate) file: usize,
    pub(crate) input: &'a Input,
    pub(crate) format: Format,
    pub(crate) options: &'a Options,
    pub(crate) request: &'a ReadRequest,
}
