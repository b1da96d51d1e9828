//! Mergeline's plans as SQL.

mod dialect;
mod render;
mod source;
mod text;
mod transaction;

pub use dialect::{Dialect, Style};
pub use render::{Bindings, Renderer};
pub use source::{as_subquery, select_text};
pub use text::{comma_list, hex, indent, parenthesized, unsupported};
pub use transaction::{MergeParts, Session, Stop, TransactionalDialect, TransactionalSink, Upsert};
