//! Connections to PostgreSQL, which are set up as `psql` would.

mod activity;
mod config;
mod connect;
mod errors;
mod passfile;
mod tls;

pub use activity::activity;
pub use config::{Address, Server};
pub use connect::{Connection, Connector};
pub use errors::classify;
