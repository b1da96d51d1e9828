//! Connecting to PostgreSQL, and its own types.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::shop::{Shop, service};

const IS_ENCRYPTED: [&str; 4] =
    ["query", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "-o", "csv"];

#[test]
#[ignore = "needs scripts/services"]
fn sslmode_checks_what_it_says() {
    let (url, ca) = (service("MERGELINE_TEST_POSTGRES"), service("MERGELINE_TEST_PG_CA"));
    let connect = |host: &str, mode: &str| {
        let url = url.replace("127.0.0.1", host).replace("disable", mode);
        Shop::new().try_with(&IS_ENCRYPTED, |command| command.env("MERGELINE_SINK", url))
    };
    assert_eq!(connect("127.0.0.1", "disable").stdout, "ssl\nfalse\n");
    assert_eq!(connect("127.0.0.1", "require").stdout, "ssl\ntrue\n");
    assert_eq!(connect("127.0.0.1", &format!("verify-ca&sslrootcert={ca}")).stdout, "ssl\ntrue\n");
    assert_eq!(connect("localhost", &format!("verify-full&sslrootcert={ca}")).stdout, "ssl\ntrue\n");
    connect("127.0.0.1", &format!("verify-full&sslrootcert={ca}")).exits(1, &["not valid for name"]);
    connect("localhost", "verify-full").exits(1, &["UnknownIssuer"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn the_systems_roots_are_always_checked_in_full() {
    let (url, ca) = (service("MERGELINE_TEST_POSTGRES"), service("MERGELINE_TEST_PG_CA"));
    let shop = Shop::new();
    shop.write("none.pem", "");
    for mode in ["", "&sslmode=prefer", "&sslmode=require", "&sslmode=verify-ca"] {
        let url = url.replace("sslmode=disable", &format!("sslrootcert=system{mode}"));
        for (host, roots, code, says) in [
            ("localhost", "none.pem", 1, "UnknownIssuer"),
            ("127.0.0.1", ca.as_str(), 1, "not valid for name"),
            ("localhost", ca.as_str(), 0, ""),
        ] {
            let variables = [("MERGELINE_SINK", &*url.replace("127.0.0.1", host)), ("SSL_CERT_FILE", roots)];
            shop.try_with(&IS_ENCRYPTED, |command| command.envs(variables)).exits(code, &[says]);
        }
    }
    shop.try_with(&IS_ENCRYPTED, |command| command.env("MERGELINE_SINK", url).env("PGSSLROOTCERT", "system"))
        .exits(2, &["sslmode is disable"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn half_a_client_certificate_is_pointed_out() {
    let (shop, ca) = (Shop::new(), service("MERGELINE_TEST_PG_CA"));
    let url = service("MERGELINE_TEST_POSTGRES").replace("disable", &format!("require&sslcert={ca}"));
    shop.try_with(&IS_ENCRYPTED, |command| command.env("MERGELINE_SINK", url).env("HOME", shop.path("")))
        .exits(0, &["sslcert is given without sslkey"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn the_password_file_is_read_if_it_is_private() {
    let (shop, url) = (Shop::new(), service("MERGELINE_TEST_POSTGRES").replace(":test-secret", ""));
    let lines = "*:*:other:*:wrong\n127.0.0.1:*:postgres:tester:test-secret\n";
    for (file, variable, mode, code, says) in [
        ("elsewhere", "", 0o600, 1, "~/.pgpass"),
        ("elsewhere", "elsewhere", 0o600, 0, ""),
        (".pgpass", "", 0o644, 1, "chmod it to 600"),
        (".pgpass", "", 0o600, 0, ""),
    ] {
        fs::set_permissions(shop.write(file, lines).path(file), fs::Permissions::from_mode(mode)).unwrap();
        let variables =
            [("MERGELINE_SINK", &*url), ("PGPASSFILE", variable), ("PGPASSWORD", ""), ("RUST_LOG", "trace")];
        let ran = shop.try_with(&IS_ENCRYPTED, |command| command.envs(variables).env("HOME", shop.path("")));
        assert!(!ran.exits(code, &[says]).stderr.contains("test-secret"));
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn the_password_may_come_from_the_environment_and_never_shows() {
    let url = service("MERGELINE_TEST_POSTGRES").replace(":test-secret", "");
    let connect = |password: &str| {
        let variables = [("MERGELINE_SINK", url.as_str()), ("PGPASSWORD", password), ("RUST_LOG", "trace")];
        Shop::new().try_with(&IS_ENCRYPTED, |command| command.envs(variables))
    };
    assert!(!connect("test-secret").exits(0, &[]).stderr.contains("test-secret"));
    assert!(
        !connect("hunter2").exits(1, &["authentication failed", "PGPASSWORD"]).stderr.contains("hunter2")
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn a_qualified_table_with_native_types_is_adopted() {
    let (shop, id) = (Shop::on("postgres"), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
    let schema = shop.sql("SELECT current_schema()");
    shop.sql("CREATE TABLE t (id uuid PRIMARY KEY, doc jsonb, sizes smallint[], twice int GENERATED ALWAYS AS (2) STORED)");
    shop.write(
        "t.yaml",
        format!("source: {{path: t.csv}}\ntarget: {{table: {schema}.t, primary_key: id}}\nstrategy: upsert"),
    );
    shop.load("t", &format!("id,doc,sizes;{id},1,[1];{},2,[2]", id.to_uppercase())).exits(0, &[]);
    assert_eq!(shop.rows("t"), format!("id,doc,sizes;{id},2,[2]"));
    shop.load("t", &format!("id,doc,sizes;{id},1,[40000]")).exits(1, &["t.csv:2", "smallint[]"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn what_the_server_would_change_is_refused() {
    let shop = Shop::on("postgres");
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id,v;1,a\0b").exits(1, &["t.csv:2", "NUL"]);
    shop.load("t", &format!("id,{};1,a", "x".repeat(64))).exits(1, &["63 bytes"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_row_that_exceeds_a_page_loads_once_columns_are_excluded() {
    let shop = Shop::on("postgres");
    let names: Vec<String> = (0..1100).map(|n| format!("c{n}")).collect();
    let batch = format!("{};{}", names.join(","), ["1"; 1100].join(","));
    let pipeline = |excluded: &[String]| {
        let source = format!("{{path: t.csv, exclude: [{}]}}", excluded.join(", "));
        format!("source: {source}\ntarget: {{table: t}}\nstrategy: append")
    };
    shop.write("t.yaml", pipeline(&[])).load("t", &batch).exits(1, &["row is too big", "`exclude`"]);
    shop.write("t.yaml", pipeline(&names[900..])).load("t", &batch).exits(0, &[]);
    assert_eq!(shop.sql("SELECT c899 FROM t"), "1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_replace_never_cascades_into_another_table() {
    let shop = Shop::on("postgres");
    shop.sql("CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, day date)");
    shop.pipeline("t", "partition_by: day", "partition-replace")
        .load("t", "id,day;7,2025-03-01")
        .exits(0, &[]);
    shop.sql("CREATE TABLE child (parent bigint REFERENCES t ON DELETE CASCADE)");
    shop.sql("INSERT INTO child VALUES (7)");
    shop.attempt("run").exits(1, &["`child`", "foreign key"]);
    assert_eq!(shop.sql("SELECT * FROM child"), "7");

    shop.sql(
        "ALTER TABLE child DROP CONSTRAINT child_parent_fkey, \
         ADD FOREIGN KEY (parent) REFERENCES t DEFERRABLE INITIALLY DEFERRED",
    );
    shop.ok("run");
    shop.load("t", "id,day;8,2025-03-01").exits(1, &["violates foreign key"]);
    assert_eq!(shop.rows("t"), "id,day;7,2025-03-01");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_key_moves_between_the_servers_own_partitions() {
    let shop = Shop::on("postgres");
    shop.sql("CREATE TABLE t (id uuid, n bigint) PARTITION BY LIST (n)");
    shop.sql("CREATE TABLE ones PARTITION OF t FOR VALUES IN (1)");
    shop.sql("CREATE TABLE others PARTITION OF t DEFAULT");
    let id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    shop.pipeline("t", "primary_key: id", "upsert").load("t", &format!("id,n;{id},1")).exits(0, &[]);
    shop.load("t", &format!("id,n;{id},2")).exits(0, &[]);
    shop.load("t", "id,n;nope,3").exits(1, &["t.csv:2", "`nope`", "uuid"]);
    assert_eq!(shop.rows("t"), format!("id,n;{id},2"));
}
