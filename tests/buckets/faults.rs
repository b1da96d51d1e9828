//! Transfers that break, objects that change, and servers that refuse.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use super::{
    User, hides, row,
    server::{Fault, LISTING, Server},
};

#[test]
fn broken_transfers_are_resumed() {
    let server = Server::start();
    server.put("a.csv", "id\n1\n2\n3\n4\n5\n").fail("a.csv", [Fault::Status(503), Fault::Cut, Fault::Cut]);
    server.fail(LISTING, [Fault::Status(429), Fault::Cut]);
    let user = User::of_s3(&server.url);
    user.reads("path: 's3://b/*'").run();
    assert_eq!(user.ids(), "1;2;3;4;5");
    assert_eq!(server.requests().last().unwrap().headers["range"], "bytes=9-12");
}

#[test]
fn an_object_that_is_not_as_listed_fails_the_run() {
    let server = Server::start();
    let user = User::of_s3(&server.url);
    user.reads("path: 's3://b/*', only_new_files: true");
    server.put("a.csv", row(1)).put("b.csv", row(2));
    for (faults, what) in [
        (vec![Fault::Replace(row(3))], "changed"),
        (vec![Fault::Cut, Fault::Replace(row(4))], "changed"),
        (vec![Fault::Status(404)], "vanished"),
    ] {
        server.fail("b.csv", faults);
        user.attempt("run t.yaml").exits(1, &[&format!("s3://b/b.csv: the object {what}")]);
    }
    user.run();
    assert_eq!(user.ids(), "1;4");
}

#[test]
fn a_key_that_cannot_be_read_fails_the_listing() {
    let server = Server::start();
    server.put("in/a.csv", row(1)).put("in//b.csv", row(2));
    User::of_s3(&server.url)
        .reads("path: 's3://b/in/**'")
        .attempt("run t.yaml")
        .exits(1, &["in//b.csv", "rename"]);
}

#[test]
fn a_refusal_that_quotes_the_request_shows_no_credentials() {
    let server = Server::start();
    server.put("a.csv", row(1));
    let mut user = User::of_s3(&server.url);
    user.set("AWS_SESSION_TOKEN", "test-token").set("RUST_LOG", "trace").reads("path: 's3://b/*'");
    for key in [LISTING, "a.csv"] {
        server.fail(key, [Fault::Status(403)]);
        hides(&user.attempt("run t.yaml").exits(1, &["403 Forbidden (Refused)", "s3:GetObject"]), "test-");
    }
    hides(
        &user.set("AWS_SESSION_TOKEN", "test-token\n").attempt("run t.yaml").exits(2, &["AWS_SESSION_TOKEN"]),
        "test-",
    );
}

#[test]
fn ctrl_c_stops_a_transfer_and_leaves_no_copy() {
    let server = Server::start();
    let mut user = User::of_s3(&server.url);
    let folder = user.shop.path("tmp");
    fs::create_dir(&folder).unwrap();
    user.set("TMPDIR", folder.to_str().unwrap());
    for (path, key) in
        [("s3://b/*", LISTING), ("s3://b/*", "a.csv"), (&format!("{}/b/a.csv", server.url), "a.csv")]
    {
        server.put("a.csv", row(1)).fail(key, [Fault::Stall]).requests();
        let mut command =
            user.reads(&format!("path: '{path}'")).shop.command(env!("CARGO_BIN_EXE_mergeline"));
        let mut run = user
            .isolate(&mut command)
            .arg("run")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !server.requests().iter().any(|request| request.key == key) {
            assert_eq!(run.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }
        assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().code(), Some(130), "{path}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
