//! A cursor loses no row and doubles none, whichever engine it reads, and also inside a sink.

use mergeline_testkit::Harness;

use super::origin::{Origin, on_every_origin, warns};
use crate::shop::service;

on_every_origin!(
    ties_and_twins_are_appended_once,
    a_null_cursor_is_read_with_a_warning,
    a_row_from_the_future_does_not_move_the_cursor,
    a_lookback_finds_what_came_late,
    text_is_a_cursor_by_its_code_points,
    a_new_column_doubles_no_row,
    a_row_that_changes_is_appended_again_only_without_a_key,
    a_counter_that_starts_again_is_noticed,
    a_full_refresh_forgets_the_cursor,
    with_delete_missing_a_table_is_mirrored,
);

fn events(origin: &Origin, rows: &str) {
    origin.sql(&format!(
        "CREATE TABLE events (id INTEGER, stamp {}); INSERT INTO events VALUES {rows}",
        origin.timestamp()
    ));
}

fn ties_and_twins_are_appended_once(origin: &Origin) {
    events(
        origin,
        "(1, '2025-01-01 00:00:00'), (2, '2025-01-02 00:00:00.000001'), (2, '2025-01-02 00:00:00.000001')",
    );
    origin.pipeline("table: events, cursor: stamp, lookback: 0", "", "append");
    assert_eq!(origin.shop.statuses("plan copy.yaml"), ["planned"]);
    assert_eq!(origin.reads(3)["warnings"].to_string(), "[]");
    origin.reads(0);
    origin.sql(
        "INSERT INTO events VALUES (2, '2025-01-02 00:00:00.000001'), (3, '2025-01-02 00:00:00.000001')",
    );
    origin.reads(2);
    origin.sql("INSERT INTO events VALUES (4, '2025-01-02 00:00:00.000001'), (5, '2025-01-03 00:00:00')");
    origin.reads(2);
    origin.reads(0);
    assert_eq!(origin.copied("id"), "1;2;2;2;3;4;5");
    assert_eq!(origin.shop.sql("SELECT count(*) FROM copy__overlap"), "1");
}

fn a_null_cursor_is_read_with_a_warning(origin: &Origin) {
    events(origin, "(1, NULL), (2, '2025-01-02 00:00:00')");
    origin.pipeline("table: events, cursor: stamp, lookback: 0", "", "append");
    assert!(warns(&origin.reads(2), "1 row(s) have no"));
    origin.sql("INSERT INTO events VALUES (3, NULL)");
    origin.reads(1);
    assert!(warns(&origin.reads(0), "2 row(s) have no"));
    assert_eq!(origin.copied("id"), "1;2;3");
}

fn a_row_from_the_future_does_not_move_the_cursor(origin: &Origin) {
    events(origin, "(1, '2025-01-01 00:00:00'), (2, '2999-01-01 00:00:00')");
    origin.pipeline("sql: 'SELECT * FROM events -- all', cursor: stamp", "", "append");
    assert_eq!(warns(&origin.reads(2), "set `lookback`"), origin.engine != "postgres");
    origin.sql("INSERT INTO events VALUES (3, '2025-01-02 00:00:00')");
    origin.reads(1);
    assert_eq!(origin.copied("id"), "1;2;3");
}

fn a_lookback_finds_what_came_late(origin: &Origin) {
    events(origin, "(10, '2025-01-01 11:30:00'), (20, '2025-01-01 12:00:00')");
    origin.pipeline("table: events, cursor: stamp, lookback: 1h", "", "append").reads(2);
    origin.sql("INSERT INTO events VALUES (15, '2025-01-01 11:00:00'), (5, '2025-01-01 10:59:59')");
    origin.reads(1);
    // A longer one must not reach back to rows that were loaded and have left the overlap.
    origin.sql("INSERT INTO events VALUES (30, '2025-01-01 14:00:00')");
    origin.reads(1);
    origin.sql("INSERT INTO events VALUES (40, '2025-01-01 15:00:00')");
    origin.pipeline("table: events, cursor: stamp, lookback: 30d", "", "append").reads(1);
    origin.reads(0);
    assert_eq!(origin.copied("id"), "10;15;20;30;40");

    origin.pipeline("table: events, cursor: id, lookback: 1h", "", "append");
    origin.shop.attempt("run copy.yaml").exits(1, &["`source.cursor` was `stamp`", "--full-refresh"]);
    origin.shop.attempt("run copy.yaml --full-refresh").exits(1, &["`lookback` does not fit", "a count"]);
    origin
        .pipeline("table: events, cursor: id, lookback: 5", "", "append")
        .shop
        .ok("run copy.yaml --full-refresh");
    origin.sql("INSERT INTO events VALUES (34, NULL), (35, NULL)");
    origin.reads(1);
}

fn text_is_a_cursor_by_its_code_points(origin: &Origin) {
    origin.sql("CREATE TABLE words (word VARCHAR(20)); INSERT INTO words VALUES ('B'), ('Z''s')");
    origin.pipeline("table: words, cursor: word, lookback: 0", "", "append").reads(2);
    origin.sql("INSERT INTO words VALUES ('a'), ('日本')");
    origin.reads(2);
    origin.reads(0);
}

fn a_new_column_doubles_no_row(origin: &Origin) {
    events(origin, "(1, '2025-01-01 00:00:00')");
    origin.pipeline("table: events, cursor: stamp, lookback: 0", "", "append").reads(1);
    origin.sql("ALTER TABLE events ADD COLUMN n INTEGER DEFAULT 7; INSERT INTO events VALUES (2, '2025-01-01 00:00:00', 8)");
    origin.reads(1);
    origin.reads(0);
    assert_eq!(origin.copied("id, n"), "1,;2,8");
}

fn a_row_that_changes_is_appended_again_only_without_a_key(origin: &Origin) {
    events(origin, "(1, NULL)");
    origin.pipeline("table: events, cursor: id, lookback: 0", "", "append").reads(1);
    origin.sql("UPDATE events SET stamp = '2025-01-01 00:00:00'");
    assert!(warns(&origin.reads(1), "with `target.primary_key`"));
    origin
        .pipeline("table: events, cursor: id, lookback: 0", "primary_key: id", "append")
        .shop
        .ok("run copy.yaml --full-refresh");
    origin.sql("UPDATE events SET stamp = NULL");
    origin.reads(0);
    assert_eq!(origin.shop.sql("SELECT count(*) FROM copy__overlap"), "1");
}

fn a_counter_that_starts_again_is_noticed(origin: &Origin) {
    events(origin, "(9, NULL)");
    origin.pipeline("table: events, cursor: id, lookback: 0", "", "append").reads(1);
    origin.sql("UPDATE events SET id = 1");
    assert!(warns(&origin.reads(0), "has no row from `9` on"));
}

fn a_full_refresh_forgets_the_cursor(origin: &Origin) {
    events(origin, "(1, '2025-01-01 00:00:00'), (2, '2025-01-02 00:00:00')");
    origin.pipeline(
        "table: events, cursor: stamp, lookback: 0",
        "primary_key: id",
        "upsert, order_by: stamp",
    );
    assert!(warns(&origin.reads(2), "both the cursor and the `order_by`"));
    origin.sql("DELETE FROM events WHERE id = 2; INSERT INTO events VALUES (3, '2024-01-01 00:00:00')");
    origin.reads(0);
    origin.shop.ok("run copy.yaml --full-refresh");
    origin.reads(0);
    assert_eq!(origin.copied("id"), "1;3");
}

fn with_delete_missing_a_table_is_mirrored(origin: &Origin) {
    events(origin, "(1, NULL), (2, NULL)");
    origin.pipeline("table: events", "primary_key: id", "upsert, delete_missing: true").reads(2);
    origin.sql("DELETE FROM events WHERE id = 1; INSERT INTO events VALUES (3, NULL)");
    let report = origin.reads(2);
    assert_eq!((&report["rows_written"], &report["rows_deleted"]), (&1.into(), &1.into()));
    assert_eq!(origin.copied("id"), "2;3");
    origin.sql("DELETE FROM events");
    origin.shop.attempt("run copy.yaml").exits(1, &["would empty the table"]);
}

#[test]
fn times_that_sqlite_keeps_as_text_are_compared_as_times() {
    for (is_sink, declared) in [(false, "TIMESTAMP"), (true, "TIMESTAMP"), (false, "TEXT")] {
        let origin = Origin::new("sqlite", is_sink);
        origin.sql(&format!("CREATE TABLE events (id INTEGER, stamp {declared}); INSERT INTO events VALUES (1, '2025-01-02T10:00:00Z')"));
        origin.pipeline("table: events, cursor: stamp, lookback: 1s", "", "append").reads(1);
        origin.sql("INSERT INTO events VALUES (2, '2025-01-02 11:00:00'), (3, '2025-01-01T23:30:00-11:00'), (4, '2025-01-02T18:00:00+09:00')");
        origin.reads(2);
        assert_eq!(origin.copied("id"), "1;2;3");
    }
}

#[test]
fn a_keys_newest_row_wins_without_order_by() {
    let origin = Origin::new("sqlite", false);
    origin.sql("CREATE TABLE events (id INTEGER, n INTEGER); INSERT INTO events VALUES (1, 9), (1, 2)");
    origin.pipeline("table: events, cursor: n, lookback: 0", "primary_key: id", "upsert").reads(2);
    assert_eq!(origin.copied("id, n"), "1,9");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_type_that_only_travels_as_text_is_no_cursor() {
    let cases = [
        ("postgres", false, "numeric(40)"),
        ("postgres", false, "xid8"),
        ("postgres", true, "uuid"),
        ("mysql", false, "DECIMAL(65)"),
        ("duckdb", false, "UUID"),
    ];
    for (engine, is_sink, ty) in cases {
        let origin = Origin::new(engine, is_sink);
        origin.sql(&format!("CREATE TABLE t (id {ty})"));
        origin
            .pipeline("table: t, cursor: id", "", "append")
            .shop
            .attempt("run copy.yaml")
            .exits(1, &["whose order is not known"]);
    }
}

#[test]
fn a_checkpoint_is_not_dropped_for_another_kind_of_source() {
    let mut origin = Origin::new("sqlite", true);
    events(&origin, "(1, NULL)");
    origin.pipeline("table: events, cursor: id", "", "append").reads(1);
    origin.is_sink = false;
    origin
        .pipeline("table: events, cursor: id", "", "append")
        .shop
        .attempt("run copy.yaml")
        .exits(1, &["of another type"]);
    origin.shop.ok("run copy.yaml --full-refresh");
    assert_eq!(origin.copied("id"), "1");
}

async fn passes_the_suite(origin: Origin) {
    origin.sql("CREATE TABLE raw (id INTEGER, day DATE)");
    let (harness, from) = match origin.is_sink {
        true => (Harness::at(&origin.url).unwrap(), String::new()),
        false => (Harness::on_sqlite().unwrap(), format!("from: '{}', ", origin.url)),
    };
    let pipeline =
        format!("source: {{{from}table: raw, cursor: day}}\ntarget: {{table: t}}\nstrategy: append\n");
    let mut id = 0;
    let result = harness.check_source(&pipeline, async |_| {
        id += 2;
        origin.sql(&format!("INSERT INTO raw VALUES ({id}, '2025-01-0{}'), ({id} + 1, NULL)", id / 4 + 1));
        Ok(2)
    });
    result.await.unwrap_or_else(|error| panic!("{}: {error}", origin.engine));
}

#[tokio::test]
#[ignore = "needs scripts/services"]
async fn every_engine_passes_the_suite_for_sources() {
    for (engine, is_sink) in
        [("sqlite", false), ("duckdb", false), ("mysql", false), ("postgres", false), ("postgres", true)]
    {
        passes_the_suite(Origin::new(engine, is_sink)).await;
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_cursor_works_into_and_inside_bigquery() {
    let mut origin = Origin::new("sqlite", false);
    origin.shop.url = Some(service("MERGELINE_TEST_BIGQUERY"));
    events(&origin, "(1, '2025-01-01 00:00:00')");
    let (shop, name) = (&origin.shop, &origin.name);
    for (at, source) in
        [format!("from: '{}', table: events", origin.url), format!("table: {name}_0")].iter().enumerate()
    {
        let yaml = format!(
            "source: {{{source}, cursor: stamp, lookback: 0}}\ntarget: {{table: {name}_{at}}}\nstrategy: append"
        );
        shop.write(&format!("{at}.yaml"), yaml);
    }
    shop.ok("run 0.yaml 1.yaml");
    origin.sql("INSERT INTO events VALUES (2, '2025-01-01 00:00:00')");
    shop.ok("run 0.yaml 1.yaml");
    assert_eq!(shop.rows("1"), "id,stamp;1,2025-01-01T00:00:00Z;2,2025-01-01T00:00:00Z");
}
