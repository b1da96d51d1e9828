//! A run that has to wait says so, and a signal ends it with nothing written.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(a_wait_for_a_rival_is_reported_and_can_be_interrupted, a_long_statement_can_be_interrupted);

/// Only keeps a broken run from hanging the tests.
const DEADLINE: Duration = Duration::from_secs(120);

/// A command in the background, which is killed at the end.
pub(crate) struct Started {
    child: Child,
    stderr: Receiver<String>,
}

impl Started {
    pub(crate) fn new(shop: &Shop, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = shop.command(env!("CARGO_BIN_EXE_mergeline"));
        command.args(arguments).envs(variables.iter().copied());
        // A run that is paused goes on when its input ends.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, (sender, stderr)) = (command.spawn().unwrap(), mpsc::channel());
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, stderr }
    }

    #[track_caller]
    pub(crate) fn until_it_says(self, words: &str) -> Self {
        let mut said = String::new();
        while !said.contains(words) {
            let Ok(line) = self.stderr.recv_timeout(DEADLINE) else { panic!("wanted {words:?}: {said}") };
            said += &line;
        }
        self
    }

    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) {
        let status = self.child.wait().unwrap();
        assert_eq!(status.code(), Some(code), "{:?}", Vec::from_iter(self.stderr.iter()));
    }

    #[track_caller]
    fn ends_on_signal(self) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
        self.until_it_says("interrupted").exits(130);
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

fn a_wait_for_a_rival_is_reported_and_can_be_interrupted(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(0, &[]);
    shop.write("t.csv", "id\n2\n");
    let rival =
        Started::new(shop, &["run"], &[("MERGELINE_PAUSE_AT", "before-commit")]).until_it_says("paused");
    Started::new(shop, &["run"], &[]).until_it_says("waiting for").ends_on_signal();
    drop(rival);
    assert_eq!(shop.rows("t"), "id;1");
}

fn a_long_statement_can_be_interrupted(shop: &Shop) {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) AS id FROM n";
    shop.write(
        "t.yaml",
        format!("source:\n  sql: {endless}\ntarget: {{table: t, primary_key: id}}\nstrategy: upsert"),
    );
    Started::new(shop, &["run"], &[("RUST_LOG", "debug")]).until_it_says("RECURSIVE").ends_on_signal();
    shop.attempt("show t").exits(1, &["does not exist"]);
}

#[test]
fn sqlites_commit_can_be_interrupted_while_a_reader_holds_it_up() {
    let shop = Shop::on("sqlite");
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(0, &[]);
    assert_eq!(shop.sql("PRAGMA journal_mode = DELETE"), "delete");
    // No one takes the reader's output, so it stops in the middle of its statement.
    let endless = "WITH RECURSIVE n(i) AS (SELECT id FROM t UNION ALL SELECT i FROM n) SELECT i FROM n";
    let mut reader = Started::new(&shop, &["query", endless, "--output", "csv"], &[]);
    BufReader::new(reader.child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    shop.write("t.csv", "id\n2\n");
    Started::new(&shop, &["run"], &[("RUST_LOG", "debug")])
        .until_it_says("COMMIT")
        .until_it_says("waiting for")
        .ends_on_signal();
    drop(reader);
    assert_eq!(shop.rows("t"), "id;1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_run_waits_for_the_rival_that_creates_the_duckdb_file_and_keeps_its_rows() {
    let (shop, rival) = (Shop::on("duckdb"), Shop::on("duckdb"));
    rival.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(0, &[]);
    shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id\n2\n");
    let lock = File::create(shop.path("store.duckdb.mergeline-lock")).unwrap();
    lock.lock().unwrap();

    let mut run = Started::new(&shop, &["run"], &[]).until_it_says("waiting for");
    fs::rename(rival.path("store.duckdb"), shop.path("store.duckdb")).unwrap();
    lock.unlock().unwrap();
    assert!(run.child.wait().unwrap().success());
    assert_eq!(shop.rows("t"), "id;1;2");
}

#[test]
fn a_postgres_server_that_never_answers_meets_the_timeout_or_a_signal() {
    let (shop, mute) = (Shop::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let sink = format!(
        "--sink=postgres://me:x@{}/shop?sslmode=disable&connect_timeout=",
        mute.local_addr().unwrap()
    );
    shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id\n1\n");
    shop.attempt(&format!("run {sink}1")).exits(1, &["connect_timeout of 1 s"]);
    Started::new(&shop, &["run", &format!("{sink}0")], &[]).until_it_says("waiting for").ends_on_signal();
}
