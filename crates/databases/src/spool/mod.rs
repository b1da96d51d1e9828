//! A download in a temporary file, which can be read while it is written, and as often as the runner needs.
//!
//! The file has no name, so no end of the process leaves it behind. It is a series of blocks of whole rows, and
//! only a block or two are ever in memory.

mod array;
mod block;
mod chunk;
mod file;
mod source;
mod writer;

pub(crate) use block::{Cell, Row};
pub(crate) use source::Spooled;
pub(crate) use writer::{Download, Writer};
