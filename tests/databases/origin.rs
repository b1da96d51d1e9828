//! An application's database, which a test fills and a pipeline reads.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::Value as Json;

use crate::shop::{Shop, service};

/// Makes a test from each `fn(&Origin)` for each engine, and for a source inside each local sink.
macro_rules! on_every_origin {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::databases::origin::on_every_origin!(@each $test: from_sqlite "sqlite" false, in_sqlite "sqlite" true);
            $crate::databases::origin::on_every_origin!(
                @each $test: #[ignore = "needs scripts/services"] from_duckdb "duckdb" false,
                #[ignore = "needs scripts/services"] from_mysql "mysql" false,
                #[ignore = "needs scripts/services"] from_postgres "postgres" false,
                #[ignore = "needs scripts/services"] in_duckdb "duckdb" true,
                #[ignore = "needs scripts/services"] in_postgres "postgres" true
            );
        }
    )+};
    (@each $test:ident: $($(#[$attribute:meta])* $name:ident $engine:literal $is_sink:literal),+) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            super::$test(&$crate::databases::origin::Origin::new($engine, $is_sink));
        }
    )+};
}
pub(super) use on_every_origin;

pub(super) struct Origin {
    pub shop: Shop,
    pub engine: &'static str,
    pub url: String,
    /// Whether it is the shop's sink too.
    pub is_sink: bool,
    /// The name of a database on a server.
    pub name: String,
}

impl Origin {
    /// A database of its own, which is read into SQLite unless it `is_sink`.
    pub(super) fn new(engine: &'static str, is_sink: bool) -> Self {
        let mut shop = Shop::on("sqlite");
        let name = shop.path("").file_name().unwrap().to_string_lossy().replace('.', "d").to_lowercase();
        let (server, url) = match engine {
            "postgres" => (service("MERGELINE_TEST_POSTGRES"), "/postgres?"),
            "mysql" => (service("MERGELINE_TEST_MYSQL"), "/tests"),
            _ => (format!("{engine}:{}", shop.path("app.db").display()), "nothing"),
        };
        let url = server.replace(url, &url.replace("postgres", &name).replace("tests", &name));
        if is_sink {
            shop.url = Some(url.clone());
        }
        let origin = Self { shop, engine, url, is_sink, name };
        if origin.url != server {
            origin.sql_at(&server, &format!("CREATE DATABASE {}", origin.name));
        }
        origin
    }

    pub(super) fn postgres() -> Self {
        Self::new("postgres", false)
    }

    /// Runs statements, and gives their rows with `;` for line breaks.
    #[track_caller]
    pub(super) fn sql(&self, sql: &str) -> String {
        self.sql_at(&self.url, sql)
    }

    #[track_caller]
    fn sql_at(&self, url: &str, sql: &str) -> String {
        let Some(mut client) = self.client(url) else {
            let each = sql
                .split("; ")
                .map(|sql| self.shop.try_with(&["query", sql, "--sink", url], |c| c).exits(0, &[]));
            return each.last().unwrap().stdout;
        };
        let mut child =
            client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{sql};").unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().replace('\n', ";")
    }

    fn client(&self, url: &str) -> Option<Command> {
        let (program, arguments) = match self.engine {
            "postgres" => ("psql", format!("-qXAt -F, -vON_ERROR_STOP=1 {url}")),
            "mysql" => {
                let (port, name) = url.rsplit(':').next().unwrap().split_once('/').unwrap();
                (
                    "mariadb",
                    format!(
                        "--no-defaults --default-character-set=utf8mb4 -nN -h127.0.0.1 -P{port} -utester -ptest-secret {name}"
                    ),
                )
            }
            _ => return None,
        };
        let mut command = Command::new(program);
        command.args(arguments.split(' '));
        Some(command)
    }

    /// Runs `sql` in a transaction that stays open.
    pub(super) fn begin(&self, sql: &str) -> Transaction {
        let mut child =
            self.client(&self.url).unwrap().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut transaction = Transaction { replies: BufReader::new(child.stdout.take().unwrap()), child };
        transaction.run(&format!("BEGIN; {sql}"));
        transaction
    }

    /// Writes `copy.yaml`, which loads the table `copy`.
    pub(super) fn pipeline(&self, source: &str, target: &str, strategy: &str) -> &Self {
        let from = if self.is_sink { String::new() } else { format!("from: '{}', ", self.url) };
        self.shop.write("copy.yaml", format!("source: {{{from}{source}}}\ntarget: {{table: copy, {target}}}\nstrategy: {{type: {strategy}}}\n"));
        self
    }

    /// Runs it, and gives its report.
    #[track_caller]
    pub(super) fn run(&self) -> Json {
        self.shop.json("run copy.yaml")[0].take()
    }

    /// Runs it, and expects it to read this many rows.
    #[track_caller]
    pub(super) fn reads(&self, rows: u64) -> Json {
        let report = self.run();
        let status = if rows == 0 { "nothing_to_do" } else { "applied" };
        assert!(report["rows_read"] == rows && report["status"] == status, "wanted {rows} rows: {report:#}");
        report
    }

    /// These `columns` of the copy, in their order.
    #[track_caller]
    pub(super) fn copied(&self, columns: &str) -> String {
        self.shop.sql(&format!("SELECT {columns} FROM copy ORDER BY {columns}"))
    }

    /// The engine's type for an instant.
    pub(super) fn timestamp(&self) -> &str {
        match self.engine {
            "mysql" => "DATETIME(6)",
            "sqlite" => "TIMESTAMP",
            _ => "TIMESTAMPTZ",
        }
    }
}

impl Drop for Origin {
    /// A slot that was left behind would have the server keep its log for the rest of the tests.
    fn drop(&mut self) {
        if self.engine == "postgres" && !std::thread::panicking() {
            self.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database() AND NOT active");
        }
    }
}

pub(super) struct Transaction {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Transaction {
    pub(super) fn run(&mut self, sql: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{sql}; SELECT 'done';").unwrap();
        assert!((&mut self.replies).lines().any(|line| line.unwrap() == "done"), "{sql}");
    }

    pub(super) fn commit(mut self) {
        self.run("COMMIT");
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        drop(self.child.wait());
    }
}

pub(super) fn warns(report: &Json, words: &str) -> bool {
    report["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(words))
}
