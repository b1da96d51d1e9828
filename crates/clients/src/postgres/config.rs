//! Where the server is: the URL first, then the `PG*` variables, as `psql` has it.

use std::{collections::BTreeMap, env, path::PathBuf};

use mergeline_core::{Error, Result};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use url::Url;

use super::tls::Tls;

/// What the user says of a server. It has no `Debug`, since both fields may hold a password.
pub struct Address<'a> {
    pub url: &'a str,
    pub password: Option<&'a str>,
}

/// An address with all that it leaves out filled in.
pub struct Server {
    /// One for each host, in the order in which to try them.
    pub(super) hosts: Vec<Config>,
    pub(super) passfile: Option<PathBuf>,
    pub(super) tls: Tls,
    pub(super) label: String,
}

/// Each connection parameter that the environment can give, with its variable.
const VARIABLES: [(&str, &str); 13] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
const DEFAULTS: [(&str, &str); 4] =
    [("host", "localhost"), ("port", "5432"), ("application_name", "mergeline"), ("connect_timeout", "20")];

type Parameters = BTreeMap<String, String>;

impl Address<'_> {
    pub fn server(&self) -> Result<Server> {
        let mut parameters = self.parameters(|name| env::var(name).ok())?;
        let [host, port, database] =
            ["host", "port", "dbname"].map(|key| parameters.get(key).map_or("", |v| v));
        let label = format!("postgres://{host}:{port}/{database}");
        let (tls, passfile) = (Tls::take_from(&mut parameters)?, parameters.remove("passfile"));
        let hosts = each_host(&parameters).ok_or_else(malformed)?;
        let mut hosts = hosts.iter().map(|host| client_config(host, &tls)).collect::<Result<Vec<_>>>()?;
        if parameters.get("load_balance_hosts").is_some_and(|order| order == "random") {
            fastrand::shuffle(&mut hosts);
        }
        Ok(Server { hosts, passfile: passfile.map(PathBuf::from), tls, label })
    }

    fn parameters(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Parameters> {
        let mut parameters: Parameters = DEFAULTS.map(|(key, value)| (key.into(), value.into())).into();
        let inherited = VARIABLES.iter().filter_map(|(key, name)| Some((key.to_string(), variable(name)?)));
        let given =
            if self.url.is_empty() { Vec::new() } else { parse_url(self.url).ok_or_else(malformed)? };
        let password = self.password.map(|password| ("password".into(), password.into()));
        parameters.extend(inherited.chain(given).chain(password).filter(|(_, value)| !value.is_empty()));
        Ok(parameters)
    }
}

/// The parameters for each of several hosts. `None` if the lists of hosts and ports differ in length.
fn each_host(parameters: &Parameters) -> Option<Vec<Parameters>> {
    let mut hosts = vec![parameters.clone(); parameters.get("host")?.split(',').count()];
    for key in ["host", "hostaddr", "port"] {
        let values: Vec<&str> = parameters.get(key).iter().flat_map(|list| list.split(',')).collect();
        if values.len() > 1 && values.len() != hosts.len() {
            return None;
        }
        for (host, value) in hosts.iter_mut().zip(values.into_iter().cycle()) {
            host.insert(key.into(), value.into());
        }
    }
    Some(hosts)
}

fn client_config(parameters: &Parameters, tls: &Tls) -> Result<Config> {
    let pairs = (parameters.iter())
        .map(|(key, value)| format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'")));
    // The cause is not kept, since it may quote a piece of a password.
    let mut config: Config = pairs.collect::<String>().parse().map_err(|_| malformed())?;
    config.ssl_mode(tls.mode());
    Ok(config)
}

/// It repeats nothing of the URL, any piece of which may be part of a password.
fn malformed() -> Error {
    Error::usage("the PostgreSQL URL is malformed, or has an unknown parameter").with_hint(
        "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any @ : / ? # % in the password",
    )
}

fn parse_url(text: &str) -> Option<Vec<(String, String)>> {
    // A user with no host is fine for `psql`, but is no URL, so a stand-in takes the host's place.
    const NO_HOST: &str = "host.invalid";
    let url =
        Url::parse(text).or_else(|_| Url::parse(&text.replacen("@/", &format!("@{NO_HOST}/"), 1))).ok()?;
    let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let query: Vec<_> = pairs.map(|pair| pair.split_once('=')).collect::<Option<_>>()?;
    // Where a password holds a bare / ? or #, its rest has ended up after the host.
    if url.cannot_be_a_base()
        || url.path().contains('@')
        || url.fragment().is_some()
        || !query.iter().all(|(key, _)| key.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
    {
        return None;
    }
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let parts = [
        ("host", url.host_str().filter(|host| *host != NO_HOST).unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let pairs = parts.into_iter().chain(query);
    pairs
        .map(|(key, value)| Some((key.into(), percent_decode_str(value).decode_utf8().ok()?.into())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters(url: &str) -> Result<String> {
        let config = Address { url, password: None };
        let all =
            config.parameters(|name| ["PGPORT", "PGUSER"].contains(&name).then(|| format!("${name}")))?;
        Ok(["host", "port", "user", "password", "dbname"]
            .map(|key| all.get(key).map_or("-", |v| v))
            .join(" "))
    }

    #[test]
    fn the_url_wins_and_the_environment_fills_in() {
        assert_eq!(parameters("postgres://db/shop").unwrap(), "db $PGPORT $PGUSER - shop");
        assert_eq!(parameters("postgresql://me:a%2Fb@[::1]:7/").unwrap(), "::1 7 me a/b -");
        assert_eq!(parameters("postgres://me@/shop?host=/run/pg").unwrap(), "/run/pg $PGPORT me - shop");
    }

    #[test]
    fn a_password_that_breaks_the_url_is_not_repeated() {
        for url in
            ["postgres://me:12/hunter2@db/shop", "postgres://me:12?hunter2@db", "postgres://me:hunter2#@db"]
        {
            assert!(!parameters(url).unwrap_err().to_string().contains("hunter2"), "{url}");
        }
    }
}
