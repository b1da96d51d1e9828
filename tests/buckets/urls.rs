//! Single URLs, and their secrets.

use std::{fs, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{
    User, hides, row,
    server::{Fault, Server},
    tls_provider,
};

fn signed(server: &Server, key: &str) -> String {
    format!("{}/b/{key}?signature=hunter2#hunter2", server.url.replace("://", "://me:hunter2@"))
}

#[test]
fn a_urls_secrets_reach_its_server_and_nothing_else() {
    let (server, mirror) = (Server::start(), Server::start());
    server.fail("a.jsonl", [Fault::Redirect(format!("{}/b/x?token=hunter2", mirror.url))]);
    mirror.put("x", r#"{"id": 1}"#);
    let user = User::new(&[("RUST_LOG", "trace"), ("LINK", &signed(&server, "a.jsonl"))]);
    user.reads("path: '${LINK}', only_new_files: true, add: {file: {meta: file}}");
    hides(&user.attempt("run t.yaml").exits(0, &[]), "hunter2");

    let (first, second) = (&server.requests()[0], &mirror.requests()[0]);
    assert!(first.query["signature"] == "hunter2" && first.headers.contains_key("authorization"));
    assert!(!second.headers.contains_key("referer") && !second.headers.contains_key("authorization"));
    assert_eq!(user.shop.sql("SELECT id, file FROM t"), format!("1,{}/b/a.jsonl", server.url));
    let store = fs::read(user.shop.path("store.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&store).contains("hunter2"));

    // A new signature does not make it a new file.
    server.put("a.jsonl", r#"{"id": 1}"#);
    user.attempt(&format!("run t.yaml --source {}/b/a.jsonl?signature=new", server.url))
        .exits(0, &["skipping"]);
}

#[test]
fn no_failure_shows_a_urls_secrets() {
    let (server, user) = (Server::start(), User::new(&[("RUST_LOG", "trace")]));
    server.put("bad.csv", "id\n1,2\n").fail("old.csv", [Fault::Status(503), Fault::Status(403)]);
    server.fail("loop.csv", (0..11).map(|_| Fault::Redirect("/b/loop.csv?token=hunter2".into())));
    for (url, code, says) in [
        (signed(&server, "none.csv"), 1, "none.csv: the server answered 404"),
        (signed(&server, "old.csv"), 1, "may have expired"),
        (signed(&server, "loop.csv"), 1, "too many redirects"),
        (signed(&server, "bad.csv"), 1, "/b/bad.csv:2"),
        ("https://127.0.0.1:port/a.csv?hunter2".into(), 2, "the URL is not valid"),
        ("ftp://me:hunter2@127.0.0.1/a.csv".into(), 2, "cannot be read from `ftp://`"),
        ("s3://me:hunter2@b/a.csv".into(), 2, "name of a bucket"),
    ] {
        user.reads(&format!("path: '{url}'"));
        hides(&user.attempt("validate t.yaml").exits(if code == 2 { 2 } else { 0 }, &[]), "hunter2");
        hides(&user.attempt("run t.yaml --output json").exits(code, &[says]), "hunter2");
    }
}

#[test]
fn a_broken_download_goes_on_unless_the_file_has_changed() {
    let (server, user) = (Server::start(), User::new(&[]));
    server.put("a.csv", "id\n1\n2\n3\n").fail("a.csv", [Fault::Cut]);
    user.reads(&format!("path: '{}/b/a.csv'", server.url)).run();
    assert_eq!(server.requests()[1].headers["range"], "bytes=4-");

    server.fail("a.csv", [Fault::Cut, Fault::Replace("id\n7\n8\n9\n".into())]);
    user.run();
    assert_eq!(user.ids(), "1;2;3;7;8;9");
}

#[test]
fn pages_of_one_url_are_one_commit() {
    let (server, user) = (Server::start(), User::new(&[]));
    server.fail("a.csv", (1..=3).map(|id| Fault::Replace(row(id))));
    user.reads("path: a.csv, only_new_files: true, max_files: 1");
    let sources: String =
        (1..=3).map(|page| format!(" --source {}/b/a.csv?page={page}", server.url)).collect();
    user.attempt(&format!("run t.yaml{sources}")).exits(0, &[]);
    assert_eq!((user.ids().as_str(), user.shop.sql("SELECT count(*) FROM t__runs").as_str()), ("1;2;3", "1"));
}

#[test]
#[ignore = "needs scripts/services"]
fn https_works_for_urls_and_buckets_and_is_never_left_for_http() {
    let mut user = User::new(&[]);
    let server = Server::listen(Some(new_certificate(&user)));
    server.put("a.csv", row(1));
    user.reads(&format!("path: '{}'", signed(&server, "a.csv")));
    hides(&user.attempt("run t.yaml").exits(1, &["certificate"]), "hunter2");

    assert_eq!(user.set("SSL_CERT_FILE", "cert.pem").run(), 1);
    let plain = Server::start();
    server.fail("a.csv", [Fault::Redirect(signed(&plain, "a.csv"))]);
    hides(&user.attempt("run t.yaml").exits(1, &["not from https to http"]), "hunter2");
    assert!(plain.requests().is_empty());

    assert_eq!(user.set("STORAGE_EMULATOR_HOST", &server.url).reads("path: 'gs://b/*'").run(), 1);
}

/// Writes `cert.pem` for the user to trust.
fn new_certificate(user: &User) -> Arc<ServerConfig> {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                     -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let output = user.shop.command("openssl").args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let certificate = CertificateDer::from_pem_file(user.shop.path("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(user.shop.path("key.pem")).unwrap();
    let builder = ServerConfig::builder_with_provider(Arc::new(tls_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap())
}
