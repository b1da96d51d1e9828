//! Cloud Storage, and what holds for every bucket.

use super::{User, row, server::Server};
use crate::shop::service;

fn user_of(server: &Server) -> User {
    User::new(&[("STORAGE_EMULATOR_HOST", server.url.trim_start_matches("http://"))])
}

#[test]
fn objects_are_read_as_files_are_and_each_is_downloaded_once() {
    let server = Server::start();
    server.put("in/", "").put("in/day=2025-03-01/", "").put("in/day=2025-03-01/_SUCCESS", "done");
    server.put("in/day=2025-03-01/a b+c.csv", row(1)).put("in/day=2025-03-02/b.jsonl", r#"{"id": 2}"#);
    server.put("in/day=2025-03-02/.c.csv", row(3)).put("into/d.csv", row(4));
    let user = user_of(&server);
    user.reads("path: 'gs://b/in/**', hive_partitioning: true, add: {file: {meta: file}}");
    user.attempt("validate t.yaml").exits(0, &[]);
    assert!(server.requests().is_empty());

    user.attempt("run t.yaml --batch-id 1").exits(0, &[]);
    assert_eq!(
        user.shop.sql("SELECT id, day, file FROM t ORDER BY id"),
        "1,2025-03-01,gs://b/in/day=2025-03-01/a b+c.csv;2,2025-03-02,gs://b/in/day=2025-03-02/b.jsonl"
    );
    assert_eq!(server.downloads(), "in/day=2025-03-01/a b+c.csv in/day=2025-03-02/b.jsonl");
}

#[test]
fn a_named_object_needs_no_listing_and_an_emulator_gets_no_credentials() {
    let server = Server::start();
    server.put("a.csv", row(1)).put("b[1].csv", row(2)).put("b1.csv", row(3));
    let user = user_of(&server);
    user.reads("path: local.csv").attempt("run t.yaml --source gs://b/a.csv").exits(0, &[]);
    for request in server.requests() {
        assert_eq!((request.key.as_str(), request.headers.get("authorization")), ("a.csv", None));
        assert_eq!(request.headers["accept-encoding"], "gzip");
    }
    user.attempt("run t.yaml --source gs://b/b[1].csv").exits(0, &[]);
    assert_eq!(user.ids(), "1;2");
}

#[test]
fn the_glob_proposed_for_a_folder_works() {
    let server = Server::start();
    server.put("in/", "").put("in/2025/a.jsonl", r#"{"id": 1}"#);
    let user = user_of(&server);
    for folder in ["gs://b/in", "gs://b/in/"] {
        user.reads(&format!("path: '{folder}', only_new_files: true"));
        user.attempt("run t.yaml").exits(1, &["it is a folder", r#""gs://b/in/*/*.jsonl""#]);
    }
    assert_eq!(user.reads("path: 'gs://b/in/*/*.jsonl'").run(), 1);
    user.reads("path: 'gs://b/*.csv'").attempt("run t.yaml").exits(1, &["no file matches gs://b/*.csv"]);
    assert_eq!(user.reads("path: gs://b/later.csv, only_new_files: true").run(), 0);
}

#[test]
#[ignore = "needs scripts/services"]
fn bigquery_remembers_versions() {
    let server = Server::start();
    let mut user = user_of(server.put("a.csv", row(1)));
    user.shop.url = Some(
        service("MERGELINE_TEST_BIGQUERY").replace("/tests?", &format!("/buckets_{}?", fastrand::u32(..))),
    );
    assert_eq!(user.reads("path: 'gs://b/*', only_new_files: true").run(), 1);
    assert_eq!((user.run(), server.downloads().as_str()), (0, "a.csv"));
}
