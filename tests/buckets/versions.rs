//! Landing folders: what a version spares, what it must not hide, and backlogs.

use std::fs::{self, File};

use super::{
    User, row,
    server::{Fault, Server},
};

const LANDING: &str = "path: 's3://b/*', only_new_files: true";

#[test]
fn an_object_with_a_new_version_is_judged_by_its_bytes() {
    let server = Server::start();
    let user = User::of_s3(&server.put("a.csv", row(1)).url);
    assert_eq!((user.reads(LANDING).run(), user.run(), server.downloads().as_str()), (1, 0, "a.csv"));

    server.put("a.csv", row(1)).put("b.csv", row(2));
    assert_eq!((user.run(), server.downloads().as_str()), (1, "a.csv b.csv"));
    assert_eq!((user.run(), server.downloads().as_str()), (0, ""));

    server.put("a.csv", row(3));
    user.attempt("run t.yaml").exits(1, &["changed since they were loaded: `s3://b/a.csv`", "--source"]);
    user.attempt("run t.yaml --source s3://b/a.csv").exits(0, &[]);
    assert_eq!((user.run(), user.ids().as_str()), (0, "1;2;3"));
}

#[test]
fn an_object_that_is_uploaded_again_is_downloaded_only_once_more() {
    let source = format!("{LANDING}, rename: {{Id: id}}, exclude: [pin], add: {{file: {{meta: file}}}}");
    for strategy in ["append", "upsert", "append-log", "partition-replace", "scd2"] {
        let (server, text) = (Server::start(), "Id,day,pin\n1,2025-03-01,x\n");
        let user = User::of_s3(&server.put("a.csv", text).url);
        let partition = if strategy == "scd2" { "" } else { ", partition_by: {field: day}" };
        let target = format!("table: t, primary_key: id{partition}");
        let rest = format!("strategy: {strategy}, checks: {{min_rows: 1}}");
        user.shop.write("t.yaml", format!("{{source: {{{source}}}, target: {{{target}}}, {rest}}}"));
        user.run();
        server.put("a.csv", text).requests();
        let ran = user.attempt("run t.yaml").exits(0, &[]);
        assert!(ran.stdout.contains("nothing to do") && ran.stderr.is_empty(), "{ran:#?}");
        assert_eq!((user.run(), server.downloads().as_str(), user.ids().as_str()), (0, "a.csv", "1"));
    }
}

#[test]
fn a_full_refresh_loads_every_object_again() {
    let server = Server::start();
    let user = User::of_s3(&server.put("a.csv", row(1)).put("b.csv", row(2)).url);
    user.reads(&format!("{LANDING}, max_files: 1")).run();
    user.shop.sql("UPDATE t SET id = 0");
    user.attempt("run t.yaml --full-refresh").exits(0, &[]);
    assert_eq!((user.run(), user.ids().as_str()), (0, "1;2"));
}

#[test]
fn a_pipeline_that_moves_and_is_renamed_still_knows_its_objects() {
    let server = Server::start();
    let user = User::of_s3(&server.put("a.csv", row(1)).url);
    user.reads(LANDING).run();
    fs::create_dir(user.shop.path("far")).unwrap();
    fs::rename(user.shop.path("t.yaml"), user.shop.path("far/u.yaml")).unwrap();
    server.put("b.csv", row(2)).requests();
    user.attempt("run far/u.yaml").exits(0, &[]);
    assert_eq!((user.ids().as_str(), server.downloads().as_str()), ("1;2", "b.csv"));
}

#[test]
fn a_local_file_is_not_hashed_again_but_no_change_is_hidden() {
    let user = User::new(&[]);
    let shop = user.reads("path: '*.csv', only_new_files: true").shop.write("a.csv", row(1));
    user.run();
    // With a wrong digest in the ledger, hashing the file would refuse the run.
    let digest = shop.sql("SELECT digest FROM t__files");
    shop.sql("UPDATE t__files SET digest = 'wrong'");
    assert_eq!(user.run(), 0);

    // A record with no version, as format 1 wrote them, gets one with the next commit.
    shop.sql(&format!("UPDATE t__files SET digest = '{digest}', version = NULL"));
    shop.write("b.csv", row(2));
    assert_eq!(user.run(), 1);
    assert_eq!(shop.sql("SELECT path FROM t__files WHERE version IS NOT NULL ORDER BY path"), "a.csv;b.csv");

    let modified = fs::metadata(shop.path("a.csv")).unwrap().modified().unwrap();
    File::open(shop.write("a.csv", row(9)).path("a.csv")).unwrap().set_modified(modified).unwrap();
    user.attempt("run t.yaml").exits(1, &["changed since they were loaded: `a.csv`"]);
}

#[test]
fn a_file_whose_version_never_lasts_is_not_recorded_with_every_commit() {
    let user = User::new(&[]);
    user.reads("path: '*.csv', only_new_files: true");
    for id in 1..=7 {
        user.shop.write("0.csv", row(0)).write(&format!("{id}.csv"), row(id));
        user.run();
    }
    assert_eq!(user.shop.sql("SELECT count(*) FROM t__files WHERE path = '0.csv'"), "5");
    assert_eq!(user.ids(), "0;1;2;3;4;5;6;7");
}

#[test]
fn a_backlog_drains_in_several_commits_and_goes_on_after_a_failure() {
    let server = Server::start();
    for id in 1..=7 {
        server.put(&format!("{id}.csv"), row(id));
    }
    let user = User::of_s3(&server.url);
    user.reads(&format!("{LANDING}, max_files: 2")).attempt("plan t.yaml").exits(0, &["first 2 file(s)"]);
    assert_eq!(server.downloads(), "1.csv 2.csv");
    user.attempt("run t.yaml --batch-id 1").exits(0, &["the rest waits"]);

    server.fail("5.csv", [Fault::Status(403)]);
    user.attempt("run t.yaml").exits(1, &["after 2 row(s) were committed"]);
    server.requests();
    user.attempt("run t.yaml --source s3://b/*").exits(0, &[]);
    assert_eq!((user.ids().as_str(), server.downloads().as_str()), ("1;2;3;4;5;6;7", "5.csv 6.csv 7.csv"));
    assert_eq!(user.shop.sql("SELECT rows_read FROM t__runs ORDER BY number"), "2;2;2;1");
}

#[test]
fn files_with_no_rows_do_not_block_a_backlog() {
    for (extension, empty, full) in [("jsonl", "", r#"{"id": 1}"#), ("csv", "id\n", "id\n1\n")] {
        let user = User::new(&[]);
        for (name, text) in [("a", empty), ("b", empty), ("c", empty), ("d", full), ("e", empty), ("f", full)]
        {
            user.shop.write(&format!("in/{name}.{extension}"), text);
        }
        assert_eq!(user.reads("path: 'in/*', only_new_files: true, max_files: 1").run(), 2, "{extension}");
    }
}

#[test]
fn the_tail_of_a_backlog_may_have_fewer_than_min_rows() {
    let user = User::new(&[]);
    let yaml = "{source: {path: '*.csv', only_new_files: true, max_files: 2}, target: {table: t}, \
                strategy: append, checks: {min_rows: 2}}";
    user.shop.write("t.yaml", yaml).write("1.csv", row(1)).write("2.csv", row(2)).write("3.csv", row(3));
    assert_eq!(user.run(), 3);
    user.shop.write("4.csv", row(4)).attempt("run t.yaml").exits(1, &["min_rows"]);
}

#[test]
fn max_files_is_refused_where_a_later_commit_would_replace_an_earlier_one() {
    let user = User::new(&[]);
    let yaml = "{source: {path: '*.csv', only_new_files: true, max_files: 2}, \
                target: {table: t, partition_by: {field: day}}, strategy: partition-replace}";
    user.shop.write("t.yaml", yaml).attempt("validate t.yaml").exits(2, &["leave `max_files` out"]);
}
