//! Which engine a URL means.

use mergeline_core::{Error, Result, quoted};
use serde::{Deserialize, Deserializer, de};

use crate::{address::Address, session::Engine};

/// An engine, with an address that it can make sense of.
pub(crate) struct Database {
    pub engine: &'static dyn Engine,
    pub address: Address,
}

impl<'de> Deserialize<'de> for Database {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let address = Address::deserialize(deserializer)?;
        let engine = engine_for(address.scheme()).and_then(|engine| engine.check(&address).map(|()| engine));
        Ok(Self { engine: engine.map_err(de::Error::custom)?, address })
    }
}

fn engine_for(scheme: &str) -> Result<&'static dyn Engine> {
    match scheme {
        #[cfg(feature = "duckdb")]
        "duckdb" => Ok(&crate::duckdb::DuckDb),
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => Ok(&crate::mysql::MySql),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok(&crate::postgres::Postgres),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(&crate::sqlite::Sqlite),
        "" => Err(Error::usage("a database's URL starts with its type, as in postgres://HOST/DATABASE")),
        _ => Err(Error::usage(format!("this build cannot read from {}", quoted(scheme)))
            .with_hint("the default features read postgres, mysql, mariadb, sqlite and duckdb")),
    }
}
