//! `from` and its companions: names, mistakes, secrets, and a session that cannot write.

use super::origin::Origin;
use crate::shop::{Shop, service};

fn with_table(engine: &'static str) -> Origin {
    let origin = Origin::new(engine, false);
    origin.sql("CREATE TABLE t (id INTEGER, note VARCHAR(40)); INSERT INTO t VALUES (1, 'a'), (2, 'it''s')");
    origin
}

#[test]
fn a_name_comes_from_the_project_file_and_its_path_starts_there() {
    let origin = with_table("sqlite");
    origin.shop.write(
        "mergeline.yaml",
        "databases: {app: 'sqlite:app.db', other: '${NOT_SET}'}\nsinks: {old: {type: sqlite, path: app.db}}",
    );
    for name in ["app", "old"] {
        origin.shop.write(
            "deep/copy.yaml",
            format!("{{source: {{from: {name}, table: t}}, target: {{table: copy}}, strategy: replace}}"),
        );
        assert_eq!(origin.shop.json("run deep/copy.yaml")[0]["rows_read"], 2);
    }
}

#[test]
fn a_default_database_holds_for_tables_and_not_for_files() {
    let origin = with_table("sqlite");
    origin.shop.write(
        "mergeline.yaml",
        "defaults: {source: {from: 'sqlite:app.db', cursor: id, lookback: 0}, strategy: append}",
    );
    origin.shop.write("a.yaml", "{source: {table: t}, target: {table: a}}");
    origin.shop.write("b.yaml", "{source: {table: a, from: null}, target: {table: b}, depends_on: a}");
    origin.shop.write("c.yaml", "{source: {path: c.csv}, target: {table: c}}").write("c.csv", "id\n1\n");
    assert_eq!(origin.shop.statuses("run"), ["applied"; 3]);
    assert_eq!(origin.shop.statuses("run a.yaml b.yaml"), ["nothing_to_do"; 2]);
}

#[test]
fn mistakes_are_found_offline_and_no_password_is_repeated() {
    const FROM: &str = "from: 'postgres://me:hunter2@127.0.0.1:1/shop'";
    let cases = [
        ("from: ap, table: t".to_owned(), "append", "unknown database `ap`; did you mean `app`"),
        ("from: 'oracle://me:hunter2@db', table: t".into(), "append", "cannot read from `oracle`"),
        ("from: 'host=db password=hunter2', table: t".into(), "append", "starts with its type"),
        ("from: 'postgres://me:1/hunter2@db', table: t".into(), "append", "malformed"),
        ("from: 'mysql://me:1/hunter2@db', table: t".into(), "append", "malformed"),
        ("from: {url: hunter2}, table: t".into(), "append", "takes a URL"),
        (FROM.into(), "append", "exactly one of `table` and `sql`"),
        (format!("{FROM}, table: t, curser: a"), "append", "did you mean `cursor`"),
        (format!("{FROM}, table: t, lookback: 1h"), "append", "needs a `cursor`"),
        (format!("{FROM}, table: t, cursor: a, lookback: soon"), "append", "neither a length of time"),
        (format!("{FROM}, table: t, cursor: a"), "replace", "needs all rows"),
        (format!("{FROM}, table: t, cursor: a"), "upsert, delete_missing: true", "needs all rows"),
        (
            format!("{FROM}, table: t, cursor: a"),
            "partition-replace",
            "would remove the rows that have not changed",
        ),
        ("table: t, cursor: a".into(), "partition-replace", "would remove the rows that have not changed"),
        ("path: t.csv, cursor: a".into(), "append", "files have `only_new_files`"),
        (
            format!("{FROM}, table: t, cdc: true"),
            "partition-replace",
            "would remove the rows that have not changed",
        ),
        (format!("{FROM}, table: t, cdc: true"), "upsert", "`delete_column: _deleted`"),
        (format!("{FROM}, table: t, cdc: true, slot: My-Slot"), "append", "lower-case letters"),
        (format!("{FROM}, table: t, cdc: true, cursor: a"), "append", "unknown key `cursor`"),
        ("from: app, table: t, cdc: true".into(), "append", "only PostgreSQL's log"),
    ];
    let shop = Shop::new();
    shop.write("mergeline.yaml", "databases: {app: 'sqlite:app.db'}");
    for (source, strategy, says) in cases {
        shop.write("t.yaml", format!("source: {{{source}}}\ntarget: {{table: t, primary_key: id, partition_by: day}}\nstrategy: {{type: {strategy}}}"));
        let ran = shop.attempt("validate").exits(2, &[says]);
        assert!(!ran.stderr.contains("hunter2") && ran.stderr.matches("error:").count() == 1, "{ran:?}");
    }
}

#[test]
fn a_database_that_is_not_there_fails_the_run_at_once() {
    let shop = Shop::new();
    for url in [
        "postgres://me:hunter2@127.0.0.1:1/shop",
        "mysql://me:hunter2@127.0.0.1:1/shop",
        "sqlite:no.db",
        "duckdb:no.db",
    ] {
        shop.write(
            "t.yaml",
            format!("{{source: {{from: '{url}', table: t}}, target: {{table: t}}, strategy: append}}"),
        );
        let ran = shop.attempt("run t.yaml").exits(1, &["cannot "]);
        assert!(!ran.stderr.contains("hunter2") && !shop.path("no.db").exists(), "{ran:?}");
    }
}

#[test]
fn tests_and_reading_need_no_password() {
    let shop = Shop::new();
    shop.write(
        "mergeline.yaml",
        "databases: {app: {url: 'postgres://me@127.0.0.1:1/shop', password: '${NOT_SET}'}}",
    );
    shop.write(
        "t.yaml",
        "{source: {from: app, table: t, rename: {a: b}}, target: {table: t}, strategy: append}",
    );
    shop.write("rows.csv", "a\n1\n").ok("run t.yaml --source rows.csv");
    assert_eq!(shop.rows("t"), "b;1");
    shop.attempt("run t.yaml").exits(2, &["`NOT_SET` has no value"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_variable_stays_text_on_every_engine() {
    for engine in ["sqlite", "duckdb", "mysql", "postgres"] {
        let origin = with_table(engine);
        origin.pipeline("sql: \"SELECT * FROM t WHERE note = '${note}';\"", "", "append");
        for (note, rows) in [("note=it's", 1), ("note=\\' OR 1=1 -- ", 0)] {
            let ran =
                origin.shop.try_with(&["run", "copy.yaml", "--var", note, "-o", "json"], |command| command);
            assert!(ran.stdout.contains(&format!("\"rows_read\": {rows}")), "{engine}: {ran:?}");
        }
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_query_cannot_write() {
    for (engine, call) in [("postgres", "nextval('s')"), ("duckdb", "nextval('s')"), ("mysql", "nextval(s)")]
    {
        let origin = with_table(engine);
        origin.sql("CREATE SEQUENCE s");
        origin.pipeline(&format!("sql: \"SELECT {call} AS n FROM t\""), "", "append");
        let ran = origin.shop.attempt("run copy.yaml").exits(1, &["the source"]);
        assert!(ran.stderr.to_lowercase().replace('-', " ").contains("read only"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_failure_half_way_loads_nothing() {
    let origin = Origin::postgres();
    origin.pipeline(
        "sql: 'SELECT n, 1 / (300000 - n) AS x FROM generate_series(1, 400000) AS n'",
        "",
        "append",
    );
    origin.shop.attempt("run copy.yaml").exits(1, &["the source: PostgreSQL: division by zero"]);
    assert_eq!(origin.shop.sql("SELECT count(*) FROM sqlite_schema"), "0");
}

#[test]
#[ignore = "needs scripts/services"]
fn rows_that_a_policy_would_hide_fail_the_run() {
    let origin = with_table("postgres");
    let role = &origin.name;
    origin.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'test-secret'; GRANT SELECT ON t TO {role}"));
    origin.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    let url = origin.url.replace("tester", role);
    origin.shop.write(
        "t.yaml",
        format!("{{source: {{from: '{url}', table: t}}, target: {{table: t}}, strategy: append}}"),
    );
    origin.shop.attempt("run t.yaml").exits(1, &["row-level security", "BYPASSRLS"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_pooler_is_left_as_it_was() {
    let mut origin = with_table("postgres");
    origin.sql("CREATE TYPE mood AS ENUM ('glad'); ALTER TABLE t ADD COLUMN mood mood");
    origin.url = service("MERGELINE_TEST_POOLER").replace("/postgres?", &format!("/{}?", origin.name));
    origin.pipeline("table: t, cursor: id", "", "append").reads(2);
    for id in 3..6 {
        origin.sql(&format!("INSERT INTO t VALUES ({id})"));
        origin.reads(1);
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_duckdb_file_can_be_the_source_of_its_own_sink() {
    let mut origin = with_table("duckdb");
    origin.shop.url = Some(origin.url.clone());
    origin.pipeline("table: t", "", "replace").reads(2);
    assert_eq!(origin.copied("id"), "1;2");
}

#[test]
#[ignore = "needs scripts/services"]
fn mysql_checks_the_servers_certificate() {
    let mut origin = with_table("mysql");
    let (url, authority) = (origin.url.clone(), service("MERGELINE_TEST_PG_CA"));
    let by_name = url.replace("127.0.0.1", "localhost");
    for (url, code) in [
        (format!("{by_name}?require_ssl=true"), 1),
        (format!("{url}?ssl_ca={authority}"), 1),
        (format!("{url}?require_ssl=true&verify_ca=false"), 0),
        (format!("{by_name}?ssl_ca={authority}"), 0),
    ] {
        origin.url = url;
        let says: &[&str] = if code == 0 { &[] } else { &["certificate"] };
        origin.pipeline("table: t", "", "replace").shop.attempt("run copy.yaml").exits(code, says);
    }
}
