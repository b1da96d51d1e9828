//! A `mysql://` URL. Its parameters are the client library's, and `ssl_ca`.

use mergeline_core::{Error, Result};
use mysql_async::{Opts, OptsBuilder};

use crate::address::Address;

/// Names the file of the authority that signed the server's certificate. A managed database has its own.
const AUTHORITY: &str = "ssl_ca=";

pub(super) fn options(address: &Address) -> Result<Opts> {
    let rest = &address.url[address.scheme().len()..];
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authorities, mut parameters): (Vec<_>, Vec<_>) =
        query.split('&').partition(|pair| pair.starts_with(AUTHORITY));
    parameters.extend((!authorities.is_empty()).then_some("require_ssl=true"));
    // The cause is not kept, since it may quote a piece of a password.
    let given = Opts::from_url(&format!("mysql{place}?{}", parameters.join("&"))).map_err(|_| malformed())?;
    // Where a password holds a bare / or #, its rest has ended up after the host.
    if rest.contains('#') || given.db_name().is_some_and(|name| name.contains('@')) {
        return Err(malformed());
    }
    let roots = authorities.iter().map(|pair| address.file(pair[AUTHORITY.len()..].as_ref()).into());
    let tls = given.ssl_opts().map(|tls| tls.clone().with_root_certs(roots.collect()));
    let password = address.password.clone().or(given.pass().map(String::from));
    // The library would otherwise go on to whichever local socket the server names.
    Ok(OptsBuilder::from_opts(given).pass(password).ssl_opts(tls).prefer_socket(false).into())
}

fn malformed() -> Error {
    Error::usage("the MySQL URL is malformed, or has an unknown parameter").with_hint(
        "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with ?require_ssl=true for TLS, and percent-encode any \
         @ : / ? # % in the password",
    )
}
