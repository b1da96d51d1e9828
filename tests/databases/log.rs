//! What PostgreSQL's log says reaches the copy, whatever the strategy and the sink.

use super::origin::{Origin, warns};
use crate::shop::{Shop, service};

pub(super) const UPSERT: &str = "upsert, order_by: _position, delete_column: _deleted";

/// Long enough, and with too little order, to be stored out of line.
const LONG: &str = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) AS n)";

pub(super) fn with_docs() -> Origin {
    let origin = Origin::postgres();
    origin.sql(&format!("CREATE TABLE docs (id int PRIMARY KEY, n int, body text); INSERT INTO docs VALUES (1, 0, {LONG}), (2, 0, {LONG}), (3, 0, 'x')"));
    origin
}

#[track_caller]
fn is_equal(origin: &Origin, current: &str) {
    origin.run();
    let columns = "id, n, length(body)";
    let copy = origin.shop.sql(&format!("SELECT {columns} FROM copy {current} ORDER BY id"));
    assert_eq!(copy, origin.sql(&format!("SELECT {columns} FROM docs ORDER BY id")));
}

fn follows_every_kind_of_change(origin: &Origin, strategy: &str, current: &str) {
    origin.pipeline("table: docs, cdc: true", "primary_key: id", strategy);
    assert_eq!(origin.reads(3)["warnings"].to_string(), "[]");
    for changes in [
        // Values that are left out, a real NULL, and a delete.
        "UPDATE docs SET n = 1; UPDATE docs SET n = 2 WHERE id = 1; UPDATE docs SET body = NULL WHERE id = 3",
        // A key that changes twice, with a value that is left out, and another row in its place.
        "UPDATE docs SET id = 4 WHERE id = 1; UPDATE docs SET id = 5, n = 3 WHERE id = 4; UPDATE docs SET id = 1 WHERE id = 2; DELETE FROM docs WHERE id = 3",
        "INSERT INTO docs VALUES (6); BEGIN; INSERT INTO docs VALUES (7); TRUNCATE docs; INSERT INTO docs VALUES (5, 9); COMMIT; INSERT INTO docs VALUES (8)",
        "TRUNCATE docs",
        "INSERT INTO docs VALUES (5, 10)",
    ] {
        origin.sql(changes);
        is_equal(origin, current);
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn with_each_strategy_that_has_a_key() {
    for strategy in [
        UPSERT,
        "upsert, delete_column: _deleted",
        &UPSERT.replace("upsert", "append-log"),
        &UPSERT.replace("upsert", "side-table-join"),
    ] {
        follows_every_kind_of_change(&with_docs(), strategy, "");
    }
    let origin = with_docs();
    follows_every_kind_of_change(&origin, "scd2, delete_column: _deleted", "WHERE is_current");
    assert_eq!(origin.shop.sql("SELECT count(DISTINCT id) FROM copy"), "6");
}

#[test]
#[ignore = "needs scripts/services"]
fn into_duckdb_and_into_its_own_server() {
    for sink in ["duckdb", "postgres"] {
        let mut origin = with_docs();
        origin.shop = Shop::on(sink);
        follows_every_kind_of_change(&origin, UPSERT, "");
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn into_bigquery() {
    let mut origin = with_docs();
    origin.shop.url = Some(service("MERGELINE_TEST_BIGQUERY"));
    origin.pipeline("table: docs, cdc: true", "primary_key: id", UPSERT).reads(3);
    origin.sql("TRUNCATE docs; INSERT INTO docs VALUES (2, 5)");
    is_equal(&origin, "");
    origin.sql("UPDATE docs SET id = 9");
    origin.shop.ok("run copy.yaml --full-refresh");
    assert_eq!(origin.copied("id, n"), "9,5");
}

#[test]
#[ignore = "needs scripts/services"]
fn with_the_whole_row_as_its_identity_append_keeps_every_change() {
    let origin = with_docs();
    origin.sql("ALTER TABLE docs DROP CONSTRAINT docs_pkey, REPLICA IDENTITY FULL");
    origin.pipeline("table: docs, cdc: true", "", "append").reads(3);
    origin.sql("UPDATE docs SET n = 1 WHERE id = 1; DELETE FROM docs WHERE id = 2");
    assert_eq!(origin.reads(2)["warnings"].to_string(), "[]");
    let changes = "SELECT id, n, length(body), _deleted FROM copy ORDER BY _position, id LIMIT 9 OFFSET 3";
    assert_eq!(origin.shop.sql(changes), "1,1,9600,false;2,0,9600,true");
    origin.sql("TRUNCATE docs");
    assert!(warns(&origin.run(), "truncated, but append removes no row"));
}

#[test]
#[ignore = "needs scripts/services"]
fn a_backlog_is_cut_only_between_transactions_in_the_order_of_their_commits() {
    let origin = with_docs();
    origin.pipeline("table: docs, cdc: true, max_changes: 2", "", "append").reads(3);
    let late = origin.begin("INSERT INTO docs VALUES (10), (11), (12)");
    origin.sql(
        "INSERT INTO docs SELECT generate_series(20, 24); BEGIN; INSERT INTO docs VALUES (99); ROLLBACK",
    );
    late.commit();
    assert_eq!(origin.shop.json("plan copy.yaml")[0]["status"], "planned");
    origin.reads(8);
    assert_eq!(
        origin.shop.sql("SELECT rows_read FROM copy__runs WHERE rows_read > 0 ORDER BY number"),
        "3;5;3"
    );
    assert_eq!(
        origin.shop.sql("SELECT id FROM copy WHERE id > 3 ORDER BY _position"),
        "20;21;22;23;24;10;11;12"
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn columns_come_and_go() {
    let origin = with_docs();
    origin
        .pipeline("table: docs, cdc: true", "primary_key: id, on_missing_column: fill_null", UPSERT)
        .reads(3);
    origin.sql("INSERT INTO docs VALUES (4, 4); ALTER TABLE docs ADD day date, DROP n; INSERT INTO docs VALUES (5, 'x', '2025-01-01')");
    origin.reads(2);
    assert_eq!(origin.copied("id, n, day"), "1,0,;2,0,;3,0,;4,4,;5,,2025-01-01");
    origin.sql("ALTER TABLE docs ADD flag bool DEFAULT true; UPDATE docs SET day = NULL WHERE id = 1");
    assert!(warns(&origin.reads(1), "`flag` is new"));
    origin.shop.ok("run copy.yaml --full-refresh");
    assert_eq!(origin.shop.sql("SELECT count(*) FROM copy WHERE flag"), "5");
    origin.sql("ALTER TABLE docs ALTER id TYPE bigint");
    assert!(warns(&origin.run(), "`id` was retyped"));
}

#[test]
#[ignore = "needs scripts/services"]
fn a_partitioned_table_is_one_table_and_the_mapping_holds() {
    let origin = Origin::postgres();
    origin.sql(
        r#"CREATE TABLE "Big Table" ("Row Id" int PRIMARY KEY, pin text, twice int GENERATED ALWAYS AS ("Row Id" * 2) STORED) PARTITION BY RANGE ("Row Id");
           CREATE TABLE low PARTITION OF "Big Table" FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF "Big Table" DEFAULT;
           INSERT INTO "Big Table" VALUES (1, 'a'), (2, 'b')"#,
    );
    origin.pipeline(
        "table: Big Table, cdc: true, names: snake_case, exclude: pin, add: {shard: a}",
        "primary_key: [shard, row_id]",
        UPSERT,
    );
    assert!(warns(&origin.reads(2), "generated columns such as `twice`"));
    origin.shop.sql("INSERT INTO copy (shard, row_id, _position) VALUES ('b', 1, '0')");
    origin.sql(r#"UPDATE "Big Table" SET "Row Id" = 11 WHERE "Row Id" = 1"#);
    origin.reads(2);
    assert_eq!(origin.copied("shard, row_id"), "a,2;a,11;b,1");
    origin.sql(r#"TRUNCATE "Big Table""#);
    origin.run();
    assert_eq!(origin.copied("shard, row_id"), "b,1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_long_value_survives_a_wider_identity_and_a_quarantine() {
    let origin = with_docs();
    origin.sql("ALTER TABLE docs DROP CONSTRAINT docs_pkey, ADD PRIMARY KEY (id, n), ADD day date; UPDATE docs SET day = 'infinity' WHERE id = 2");
    origin.pipeline("table: docs, cdc: true, on_bad_row: quarantine", "primary_key: id", UPSERT);
    assert!(warns(&origin.reads(3), "no unique index backs the key"));
    origin.sql("UPDATE docs SET id = 9 WHERE id = 1; UPDATE docs SET n = 1, day = NULL");
    is_equal(&origin, "");
}
