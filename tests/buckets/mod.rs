//! Files in buckets and behind URLs, and the versions by which loaded files are known.

mod faults;
mod gcs;
mod relay;
mod s3;
mod server;
mod urls;
mod versions;

use std::{env, process::Command};

use crate::shop::{Ran, Shop};

/// A user whose only cloud is on loopback.
struct User {
    shop: Shop,
    variables: Vec<(&'static str, String)>,
}

impl User {
    fn new(variables: &[(&'static str, &str)]) -> Self {
        Self {
            shop: Shop::on("sqlite"),
            variables: variables.iter().map(|&(name, value)| (name, value.into())).collect(),
        }
    }

    /// One who has the test keys for the S3 server at `endpoint`.
    fn of_s3(endpoint: &str) -> Self {
        Self::new(&[
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_ACCESS_KEY_ID", "test-key"),
            ("AWS_SECRET_ACCESS_KEY", "test-secret"),
        ])
    }

    /// An empty `value` unsets the variable.
    fn set(&mut self, name: &'static str, value: &str) -> &mut Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Writes `t.yaml`, which appends to the table `t`.
    fn reads(&self, source: &str) -> &Self {
        self.shop
            .write("t.yaml", format!("{{source: {{{source}}}, target: {{table: t}}, strategy: append}}"));
        self
    }

    /// Takes away every credential and proxy of whoever runs the tests.
    fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["AWS_", "GOOGLE_", "GCE_", "STORAGE_", "SSL_CERT_"]
                .iter()
                .any(|start| upper.starts_with(start))
                || upper.ends_with("_PROXY")
            {
                command.env_remove(name);
            }
        }
        // A search for Google's credentials would end at this missing file.
        command.env("GOOGLE_APPLICATION_CREDENTIALS", self.shop.path("none.json"));
        command.env("HOME", self.shop.path("")).envs(self.variables.iter().cloned())
    }

    /// Runs a command line whose arguments hold no spaces.
    fn attempt(&self, line: &str) -> Ran {
        self.shop.try_with(&line.split(' ').collect::<Vec<_>>(), |command| self.isolate(command))
    }

    /// Runs the pipeline, and gives the number of rows that it read.
    #[track_caller]
    fn run(&self) -> u64 {
        let ran = self.attempt("run t.yaml --output json").exits(0, &[]);
        serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()[0]["rows_read"].as_u64().unwrap()
    }

    fn ids(&self) -> String {
        self.shop.sql("SELECT id FROM t ORDER BY id")
    }
}

/// A CSV file of one row.
fn row(id: usize) -> String {
    format!("id\n{id}\n")
}

#[allow(deprecated, reason = "it is the provider that the binary uses")]
fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[track_caller]
fn hides(ran: &Ran, secret: &str) {
    assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{ran:#?}");
}
