//! The one renderer of plans as SQL.

mod expr;
mod query;
mod select;

pub use expr::Bindings;
pub use query::Renderer;
