//! On PostgreSQL, a transaction that commits after the cursor has seen later rows is not lost.

use super::origin::{Origin, warns};

const TABLE: &str = "CREATE TABLE events (id serial, at_zone timestamptz DEFAULT now(), at_wall timestamp DEFAULT now(), who text)";

fn add(who: &str) -> String {
    format!("INSERT INTO events (who) VALUES ('{who}')")
}

#[test]
#[ignore = "needs scripts/services"]
fn whatever_the_cursor_and_wherever_the_sink() {
    for (cursor, is_sink) in
        [("id", false), ("at_zone", false), ("at_wall", false), ("id", true), ("at_zone", true)]
    {
        let origin = Origin::new("postgres", is_sink);
        origin.sql(TABLE);
        origin.pipeline(&format!("table: events, cursor: {cursor}"), "", "append");
        // One is open during the first run, and one during a later run.
        let first = origin.begin(&add("a"));
        // Dated, so that no margin of time can hide a fault.
        origin.sql(&format!(
            "SELECT pg_sleep({}); {}",
            if cursor == "at_zone" { 1.1 } else { 0.0 },
            add("b")
        ));
        assert_eq!(origin.reads(1)["warnings"].to_string(), "[]");
        let second = origin.begin(&add("c"));
        first.commit();
        origin.sql(&add("d"));
        origin.reads(2);
        second.commit();
        origin.reads(1);
        origin.reads(0);
        assert_eq!(origin.copied("who"), "a;b;c;d", "{cursor}");
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_prepared_transaction_holds_the_cursor_too() {
    let origin = Origin::postgres();
    origin.sql(&format!("{TABLE}; BEGIN; {}; PREPARE TRANSACTION '{}'; {}", add("a"), origin.name, add("b")));
    let report = origin.pipeline("table: events, cursor: id", "", "append").run();
    origin.sql(&format!("COMMIT PREPARED '{}'", origin.name));
    assert!(warns(&report, "a prepared transaction holds the cursor back"), "{report}");
    origin.reads(1);
    assert_eq!(origin.copied("who"), "a;b");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_role_that_cannot_see_the_transactions_is_told_so() {
    let mut origin = Origin::postgres();
    let role = origin.name.clone();
    origin.sql(&format!("{TABLE}; {}; CREATE ROLE {role} LOGIN PASSWORD 'test-secret'", add("a")));
    origin.sql(&format!("GRANT SELECT (id) ON events TO {role}"));
    let own = origin.url.replace("tester", &role);
    let admin = std::mem::replace(&mut origin.url, own);
    // It needs no right to the columns that are excluded.
    origin.pipeline("table: events, cursor: id, exclude: [who, at_zone, at_wall]", "", "append");
    origin.url = admin;
    assert!(warns(&origin.reads(1), "grant it pg_read_all_stats, or set `lookback`"));
    origin.sql(&format!("GRANT pg_read_all_stats TO {role}"));
    assert_eq!(origin.reads(0)["warnings"].to_string(), "[]");
}

#[test]
#[ignore = "needs scripts/services"]
fn rows_that_have_settled_leave_the_overlap() {
    let origin = Origin::postgres();
    origin.sql(TABLE);
    let open = origin.begin("SELECT 1");
    origin.sql("INSERT INTO events (who) SELECT 'a' FROM generate_series(1, 500)");
    origin.pipeline("table: events, cursor: id", "", "append").reads(500);
    assert_eq!(origin.shop.sql("SELECT count(*) FROM copy__overlap"), "500");
    open.commit();
    origin.reads(0);
    assert_eq!(origin.shop.sql("SELECT count(*) FROM copy__overlap"), "1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_partition_that_is_being_reloaded_does_not_look_empty() {
    for is_sink in [false, true] {
        let origin = Origin::new("postgres", is_sink);
        origin
            .sql("CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF t DEFAULT");
        origin.pipeline("table: t", "", "append");
        let reload = origin.begin("TRUNCATE part; INSERT INTO part VALUES (1)");
        std::thread::scope(|scope| {
            scope.spawn(|| origin.reads(1));
            let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
            assert!(
                (0..600).any(|_| origin.sql(&format!("SELECT pg_sleep(0.05); {waiting}")).ends_with('1'))
            );
            reload.commit();
        });
    }
}
