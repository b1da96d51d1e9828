//! The one renderer of plans as SQL. It knows no engine: whatever differs comes from the dialect.

mod bindings;
mod expr;
mod query;
mod renderer;
mod select;
mod window;

pub use bindings::Bindings;
pub use renderer::Renderer;
