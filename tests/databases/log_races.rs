//! What others do to the slot and the table while a run is at them. Where that moment is too short to hit, a view
//! takes the place of the server's list of slots, and plays the rival.

use std::{thread, time::Duration};

use super::{
    log::{UPSERT, with_docs},
    origin::Origin,
};
use crate::{rivals::overtaken, waits::Started};

const SLOTS: &str = "pg_catalog.pg_replication_slots WHERE database = current_database()";
const SESSIONS: &str = "pg_stat_activity WHERE datname = current_database()";

fn about_to_follow() -> Origin {
    let origin = with_docs();
    origin.pipeline("table: docs, cdc: true", "primary_key: id", UPSERT);
    origin
}

/// Has later sessions take the rows of `query` for the server's slots.
fn list_slots_by(origin: &Origin, query: &str) {
    origin.sql(&format!(
        "CREATE VIEW public.pg_replication_slots AS {query}; ALTER DATABASE {} SET search_path = public, pg_catalog",
        origin.name
    ));
}

/// Has the rival make `call` just after a statement that names `function` has looked at the slot.
fn call_first(origin: &Origin, function: &str, call: &str) {
    let is_about_to = format!("strpos(current_query(), '{function}(slot_name') > 0");
    list_slots_by(
        origin,
        &format!("SELECT *, CASE WHEN {is_about_to} THEN {call}::text END AS done FROM {SLOTS}"),
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn a_slot_that_is_being_made_is_waited_for() {
    let origin = about_to_follow();
    origin.sql("CREATE SEQUENCE looks");
    let is_made = "CASE WHEN (SELECT last_value FROM looks) > 2 THEN true ELSE nextval('looks') > 2 END";
    list_slots_by(
        &origin,
        &format!(
            "SELECT slot_name, database, active, wal_status, restart_lsn,
                CASE WHEN is_made THEN plugin ELSE '' END AS plugin,
                CASE WHEN is_made THEN confirmed_flush_lsn END AS confirmed_flush_lsn
            FROM (SELECT *, {is_made} AS is_made FROM {SLOTS}) AS slots"
        ),
    );
    origin.reads(3);
    origin.sql("DELETE FROM docs WHERE id = 1");
    origin.reads(1);
    assert_eq!(origin.copied("id"), "2;3");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_slot_of_another_database_or_plugin_is_refused() {
    let (origin, other) = (with_docs(), Origin::postgres());
    let refuses = |slot: &str| {
        origin.pipeline(&format!("table: docs, cdc: true, slot: {slot}"), "primary_key: id", UPSERT);
        origin.shop.attempt("run copy.yaml").exits(1, &["another database or plugin"]);
    };
    for owner in [&origin, &other] {
        owner.sql(&format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", owner.name));
    }
    refuses(&other.name);
    let columns = "slot_name, database, active, wal_status, restart_lsn, confirmed_flush_lsn";
    list_slots_by(&origin, &format!("SELECT {columns}, name 'wal2json' AS plugin FROM {SLOTS}"));
    refuses(&origin.name);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_slot_that_a_rival_has_advanced_further_is_no_cause_for_alarm() {
    let origin = about_to_follow();
    origin.reads(3);
    origin.sql("DELETE FROM docs WHERE id = 1");
    let advance = "pg_replication_slot_advance";
    let run = overtaken(&origin.shop, "run copy.yaml", || {
        call_first(&origin, advance, &format!("{advance}(slot_name, pg_current_wal_flush_lsn())"));
    });
    let stderr = run.exits(0, &[]).stderr;
    assert!(!stderr.contains("warning"), "{stderr}");
    assert_eq!(origin.copied("id"), "2;3");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_slot_that_a_rival_has_just_dropped_is_gone() {
    let origin = about_to_follow();
    origin.reads(3);
    let drop = "pg_drop_replication_slot";
    call_first(&origin, drop, &format!("{drop}(slot_name)"));
    assert!(origin.shop.ok("drop-slot copy.yaml").stdout.starts_with("dropped the publication"));
    assert_eq!(origin.sql(&format!("SELECT count(*) FROM {SLOTS}")), "0");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_lost_slot_that_a_rival_has_made_again_is_kept() {
    let origin = about_to_follow();
    origin.reads(3);
    // It seems lost until the run is about to drop it.
    origin.sql("CREATE SEQUENCE drops");
    let is_new = "CASE WHEN current_query() ~ 'pg_drop_' THEN nextval('drops') > 0 ELSE (SELECT is_called FROM drops) END";
    list_slots_by(
        &origin,
        &format!(
            "SELECT slot_name, database, active, plugin, restart_lsn, confirmed_flush_lsn,
                CASE WHEN {is_new} THEN wal_status ELSE 'lost' END AS wal_status
            FROM {SLOTS}"
        ),
    );
    let stderr = origin.shop.ok("run copy.yaml --full-refresh").stderr;
    assert!(!stderr.contains("made the slot"), "{stderr}");
    assert_eq!(origin.copied("id"), "1;2;3");
}

/// Waits until a session of the database is as `condition` says, and gives its process id.
fn session_where(origin: &Origin, condition: &str) -> String {
    let sql = format!("SELECT pid FROM {SESSIONS} AND {condition}");
    let mut looks = (0..1200).map(|_| {
        thread::sleep(Duration::from_millis(50));
        origin.sql(&sql)
    });
    looks.find(|pid| !pid.is_empty()).expect(condition)
}

#[test]
#[ignore = "needs scripts/services"]
fn a_slot_that_a_stranger_advances_during_a_run_refuses_it() {
    let origin = about_to_follow();
    origin.reads(3);
    let lsn = origin.sql("INSERT INTO docs VALUES (4); SELECT pg_current_wal_flush_lsn()");
    origin.sql("INSERT INTO docs VALUES (5)");
    // The run checks the slot, and then waits to look at the table.
    let lock = origin.begin("LOCK TABLE docs");
    let run = Started::new(&origin.shop, &["run"], &[]);
    session_where(&origin, "wait_event_type = 'Lock'");
    origin.sql(&format!("SELECT pg_replication_slot_advance(slot_name, '{lsn}') FROM {SLOTS}"));
    lock.commit();
    run.until_it_says("is ahead of the target").exits(1);
    assert_eq!(origin.copied("id"), "1;2;3");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_long_value_is_not_looked_up_before_its_commit_can_be_seen() {
    let origin = about_to_follow();
    origin.reads(3);
    let run = thread::scope(|scope| {
        // The test server has a standby that never answers. Until the wait for it ends, only the log has the commit.
        let writer =
            scope.spawn(|| origin.sql("SET synchronous_commit = on; UPDATE docs SET id = 11 WHERE id = 1"));
        let _until_here = HeldCommit { origin: &origin, writer };
        session_where(&origin, IS_HELD);
        let run = Started::new(&origin.shop, &["run"], &[]).until_it_says("waiting for");
        // As `idle_in_transaction_session_timeout` would.
        let reader = session_where(&origin, "state = 'idle in transaction' AND query ~ 'slot_peek'");
        origin.sql(&format!("SELECT pg_terminate_backend({reader})"));
        run
    });
    run.exits(0);
    assert_eq!(origin.copied("id, length(body)"), "2,9600;3,1;11,9600");
}

const IS_HELD: &str = "wait_event = 'SyncRep'";

/// Lets the writer's commit end even if the test fails, since making any slot would wait for it.
struct HeldCommit<'a> {
    origin: &'a Origin,
    writer: thread::ScopedJoinHandle<'a, String>,
}

impl Drop for HeldCommit<'_> {
    fn drop(&mut self) {
        while !self.writer.is_finished() {
            self.origin.sql(&format!("SELECT pg_cancel_backend(pid) FROM {SESSIONS} AND {IS_HELD}"));
        }
    }
}
