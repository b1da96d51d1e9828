//! The slot and the publication: making them, advancing the slot, losing either, and dropping both.

use super::{
    log::{UPSERT, with_docs},
    origin::{Origin, warns},
};

const OWN_SLOTS: &str = "FROM pg_replication_slots WHERE database = current_database()";

fn following() -> Origin {
    let origin = with_docs();
    origin.pipeline("table: docs, cdc: true", "primary_key: id", UPSERT).reads(3);
    origin
}

fn made(origin: &Origin) -> String {
    origin.sql(&format!("SELECT (SELECT count(*) {OWN_SLOTS}), (SELECT count(*) FROM pg_publication)"))
}

#[test]
#[ignore = "needs scripts/services"]
fn a_plan_makes_nothing_and_a_failed_run_no_second_slot() {
    let origin = with_docs();
    origin.pipeline("table: docs, cdc: true", "primary_key: id, columns: {body: int64}", UPSERT);
    origin.shop.attempt("plan copy.yaml").exits(1, &["column `body`"]);
    assert_eq!(made(&origin), "0,0");
    origin.shop.attempt("run copy.yaml").exits(1, &["column `body`"]);
    // The slot has this already, and so will the copy.
    origin.sql("INSERT INTO docs VALUES (4)");
    origin.pipeline("table: docs, cdc: true", "", "append").reads(4);
    origin.reads(0);
    assert_eq!(made(&origin), "1,1");
}

#[test]
#[ignore = "needs scripts/services"]
fn the_slot_advances_only_after_a_commit_and_also_when_the_table_is_idle() {
    let origin = following();
    let is_past = "SELECT confirmed_flush_lsn >= 'LSN' ".to_owned() + OWN_SLOTS;
    let lsn = origin
        .sql("CREATE TABLE other AS SELECT generate_series(1, 9999); SELECT pg_current_wal_flush_lsn()");
    origin.pipeline("table: docs, cdc: true, warn_wal_mb: 0", "primary_key: id", UPSERT);
    assert!(warns(&origin.reads(0), "makes the source keep"));
    assert_eq!(origin.sql(&is_past.replace("LSN", &lsn)), "t");

    let lsn = origin.sql("INSERT INTO docs VALUES (4); SELECT pg_current_wal_flush_lsn()");
    origin.shop.sql("CREATE TRIGGER no BEFORE INSERT ON copy BEGIN SELECT RAISE(ABORT, 'not now'); END");
    origin.shop.attempt("run copy.yaml").exits(1, &["not now"]);
    assert_eq!(origin.sql(&is_past.replace("LSN", &lsn)), "f");
    origin.shop.sql("DROP TRIGGER no");
    origin.reads(1);
    assert_eq!(origin.sql(&is_past.replace("LSN", &lsn)), "t");
}

#[test]
#[ignore = "needs scripts/services"]
fn whatever_may_lose_changes_refuses_the_run_until_a_full_refresh() {
    let origin = following();
    let name = origin.sql(&format!("SELECT slot_name {OWN_SLOTS}"));
    let mishaps = [
        (format!("SELECT pg_drop_replication_slot('{name}')"), "is gone"),
        (
            format!(
                "CREATE TABLE other (); SELECT pg_replication_slot_advance('{name}', pg_current_wal_flush_lsn())"
            ),
            "is ahead",
        ),
        (
            format!("ALTER PUBLICATION {name} DROP TABLE docs; ALTER PUBLICATION {name} ADD TABLE docs"),
            "all along",
        ),
        (format!("DROP PUBLICATION {name}"), "all along"),
        (
            "DROP TABLE docs; CREATE TABLE docs (id int PRIMARY KEY, n int, body text)".into(),
            "is not the table that was copied",
        ),
    ];
    for (id, (mishap, says)) in (10..).zip(mishaps) {
        origin.sql(&format!("DELETE FROM docs; {mishap}; INSERT INTO docs VALUES ({id})"));
        origin.shop.attempt("run copy.yaml").exits(1, &[says, "--full-refresh"]);
        origin.shop.ok("run copy.yaml --full-refresh");
        origin.sql("UPDATE docs SET n = 1");
        origin.reads(1);
        assert_eq!(origin.copied("id, n"), format!("{id},1"));
    }
    assert_eq!(made(&origin), "1,1");
}

#[test]
#[ignore = "needs scripts/services"]
fn drop_slot_removes_what_was_made_even_after_a_renaming() {
    let origin = following();
    std::fs::rename(origin.shop.path("copy.yaml"), origin.shop.path("new.yaml")).unwrap();
    assert!(origin.shop.ok("drop-slot new.yaml").stdout.starts_with("dropped the slot `mergeline_docs_"));
    assert_eq!(made(&origin), "0,0");
    assert_eq!(origin.shop.json("drop-slot new.yaml")["dropped"].to_string(), "[]");
    origin.shop.attempt("run new.yaml").exits(1, &["is gone"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_table_that_could_not_be_followed_is_never_published() {
    let origin = Origin::postgres();
    let cases = [
        ("TABLE t (id int)", "no replica identity"),
        ("TABLE t (id int PRIMARY KEY DEFERRABLE); ALTER TABLE t REPLICA IDENTITY FULL", "is deferrable"),
        ("TABLE t (id int PRIMARY KEY, _deleted bool)", "one that `cdc` adds"),
        ("TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING", "no replica identity"),
        (
            "TABLE t (id int) PARTITION BY LIST (id); ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE part PARTITION OF t DEFAULT",
            "`part` has no",
        ),
        ("TABLE t (id int, other int, PRIMARY KEY (other) INCLUDE (id))", "the strategy needs `id`"),
        ("UNLOGGED TABLE t (id int PRIMARY KEY)", "is unlogged"),
        ("TABLE u ()", "no table `t`"),
    ];
    origin.pipeline("table: t, cdc: true", "primary_key: id", UPSERT);
    for (table, says) in cases {
        origin.sql(&format!("DROP TABLE IF EXISTS t; CREATE {table}"));
        origin.shop.attempt("run copy.yaml").exits(1, &[says]);
    }
    assert_eq!(made(&origin), "0,0");
}

#[test]
#[ignore = "needs scripts/services"]
fn an_administrator_is_handed_statements_that_work() {
    let origin = with_docs();
    let role = &origin.name;
    origin.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'test-secret'; GRANT SELECT ON docs TO {role}"));
    let url = origin.url.replace("tester", role);
    origin.shop.write("copy.yaml", format!("{{source: {{from: '{url}', table: docs, cdc: true}}, target: {{table: copy, primary_key: id}}, strategy: {{type: {UPSERT}}}}}"));
    let refusal = origin.shop.attempt("run copy.yaml").exits(1, &["have an administrator run"]);
    origin.sql(refusal.stderr.split_once("one at a time: ").unwrap().1);
    origin.reads(3);
    origin.sql("UPDATE docs SET id = id + 10");
    origin.reads(6);
    assert_eq!(origin.copied("id, length(body)"), "11,9600;12,9600;13,1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_publication_of_the_users_is_checked_shared_and_kept() {
    let origin = with_docs();
    origin.sql("CREATE TABLE other (id int PRIMARY KEY)");
    origin.pipeline(
        &format!("table: docs, cdc: true, slot: {}, publication: \"It's, ours\"", origin.name),
        "primary_key: id",
        UPSERT,
    );
    let cases = [
        ("other", "lacks `docs`"),
        ("docs WHERE (id > 1)", "leaves out rows"),
        ("docs WITH (publish = 'insert')", "kinds of change"),
    ];
    for (tables, says) in cases {
        origin.sql(&format!(r#"CREATE PUBLICATION "It's, ours" FOR TABLE {tables}"#));
        origin.shop.attempt("run copy.yaml").exits(1, &[says]);
        origin.sql(r#"DROP PUBLICATION "It's, ours""#);
    }
    origin.sql(r#"CREATE PUBLICATION "It's, ours" FOR ALL TABLES"#);
    origin.reads(3);
    origin.sql("INSERT INTO other VALUES (9); TRUNCATE other; INSERT INTO docs VALUES (4)");
    origin.reads(1);
    assert_eq!(origin.copied("id"), "1;2;3;4");
    origin.shop.ok("drop-slot copy.yaml");
    assert_eq!(made(&origin), "0,1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_publication_that_has_left_changes_out_is_noticed() {
    let origin = following();
    let alter = format!("ALTER PUBLICATION {} SET", origin.sql("SELECT pubname FROM pg_publication"));
    origin.sql(&format!("{alter} (publish = 'insert'); DELETE FROM docs"));
    origin.shop.attempt("run copy.yaml").exits(1, &["changes may be lost", "--full-refresh"]);
    origin.sql(&format!("{alter} (publish = 'insert, update, delete, truncate')"));
    assert!(warns(&origin.run(), "was altered"));
}

#[test]
#[ignore = "needs scripts/services"]
fn a_copy_of_the_sink_gets_a_slot_of_its_own_by_a_full_refresh() {
    let origin = following();
    std::fs::copy(origin.shop.path("store.sqlite"), origin.shop.path("twin.sqlite")).unwrap();
    origin.sql("DELETE FROM docs WHERE id = 1");
    origin
        .shop
        .attempt("run copy.yaml --full-refresh --sink sqlite:twin.sqlite")
        .exits(0, &["made the slot", "has other slots"]);
    origin.reads(1);
    assert_eq!(made(&origin), "2,2");
}
