//! Tables and options that were changed by hand between two runs.

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(
    a_new_promise_does_not_bring_old_rows_back,
    a_dropped_table_does_not_inherit_its_past,
    a_target_that_was_renamed_away_can_be_loaded_anew,
    a_delete_without_a_partition_refuses_the_promise,
    a_column_renamed_in_the_base_keeps_its_pending_values,
    a_column_added_to_the_base_is_not_blanked_by_partial_updates,
    a_view_is_made_again_after_its_log_was_altered,
    an_older_state_table_is_refused,
    lost_records_are_pointed_out,
    a_stored_column_that_becomes_the_delete_column_is_pointed_out,
);

fn a_new_promise_does_not_bring_old_rows_back(shop: &Shop) {
    let with = |options: &str| {
        shop.pipeline("t", "primary_key: id, partition_by: day", &format!("append-log{options}"))
    };
    with("").load("t", "id,day;1,2025-03-01;1,2025-03-02").exits(0, &[]);
    with(", stable_partitions: true").load("t", "id,day;2,2025-03-02").exits(1, &["id=1", "`compact`"]);
    with("").ok("compact");
    with(", stable_partitions: true").ok("run");
    assert_eq!(shop.rows("t"), "id,day;1,2025-03-02;2,2025-03-02");
}

fn a_dropped_table_does_not_inherit_its_past(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert, order_by: ver, delete_column: gone");
    shop.load("t", "id,ver,gone;1,1,false;2,5,true").exits(0, &[]);
    shop.sql("DROP TABLE t");
    shop.load("t", "id,ver;2,1").exits(1, &["`t` is gone", "`t__deletes`"]);
    shop.sql("DROP TABLE t__deletes");
    shop.attempt("run t.yaml --batch-id x").exits(1, &["`t` is gone", "every `t__*` table"]);
    shop.ok("run t.yaml");
    assert_eq!(shop.rows("t"), "id,ver;2,1");
}

fn a_target_that_was_renamed_away_can_be_loaded_anew(shop: &Shop) {
    shop.pipeline("t", "primary_key: sku", "upsert").load("t", "sku;old").exits(0, &[]);
    for helper in ["", "__state", "__runs"] {
        shop.sql(&format!("ALTER TABLE t{helper} RENAME TO kept{helper}"));
    }
    shop.load("t", "sku;new").exits(0, &[]);
    shop.pipeline("kept", "primary_key: sku", "upsert").load("kept", "sku;old;more").exits(0, &[]);
    assert_eq!([shop.rows("t"), shop.rows("kept")], ["sku;new", "sku;more;old"]);
}

fn a_delete_without_a_partition_refuses_the_promise(shop: &Shop) {
    for (name, strategy, log) in [("a", "append-log", "a__log"), ("s", "side-table-join", "s__changes")] {
        let with = |options: &str| {
            let strategy = format!("{strategy}, order_by: ver, delete_column: gone{options}");
            shop.pipeline(name, "primary_key: id, partition_by: day", &strategy)
        };
        with("").load(name, "id,day,ver,gone;1,2025-03-01,1,;2,2025-03-01,1,;1,,5,true").exits(0, &[]);
        shop.ok(&format!("compact {name}"));
        let late = "id,day,ver;1,2025-03-01,2";
        with(", stable_partitions: true").load(name, late).exits(1, &["need `day`", log, "id=1"]);
        shop.sql(&format!("UPDATE {log} SET day = '2025-03-01'"));
        shop.load(name, late).exits(0, &[]);
        assert_eq!(shop.rows(name), "id,day,ver;2,2025-03-01,1");
    }
}

fn with_base(shop: &Shop, options: &str) {
    shop.sql("CREATE TABLE old (id integer, v text)");
    shop.sql("INSERT INTO old VALUES (1, 'a'), (2, 'b')");
    shop.pipeline("t", "primary_key: id", &format!("side-table-join, base_table: old{options}"));
    shop.load("t", "id,v;1,changed").exits(0, &[]);
}

fn a_column_renamed_in_the_base_keeps_its_pending_values(shop: &Shop) {
    with_base(shop, "");
    shop.sql("DROP VIEW t");
    shop.sql("ALTER TABLE old RENAME COLUMN v TO w");
    shop.attempt("compact").exits(1, &["`t__changes` has columns that `old` lacks: `v`"]);
    shop.load("t", "id,w;3,c").exits(1, &["both tables"]);
    shop.sql("ALTER TABLE t__changes RENAME COLUMN v TO w");
    shop.attempt("show t").exits(1, &["`compact`"]);
    shop.ok("compact");
    assert_eq!(shop.rows("t"), "id,w;1,changed;2,b");
}

fn a_column_added_to_the_base_is_not_blanked_by_partial_updates(shop: &Shop) {
    with_base(shop, ", partial_updates: true");
    shop.sql("ALTER TABLE old ADD COLUMN note text DEFAULT 'kept'");
    assert_eq!(shop.rows("t"), "id,v;1,changed;2,b");
    shop.attempt("compact").exits(1, &["would blank `note`", "id=1"]);
    shop.sql("ALTER TABLE t__changes ADD COLUMN note text DEFAULT 'kept'");
    shop.ok("compact");
    assert_eq!(shop.rows("t"), "id,v,note;1,changed,kept;2,b,kept");
}

fn a_view_is_made_again_after_its_log_was_altered(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "append-log").load("t", "id,v;1,a").exits(0, &[]);
    shop.sql("ALTER TABLE t__log ADD COLUMN w text");
    shop.attempt("show t").exits(1, &["drop the view `t`"]);
    shop.sql("DROP VIEW t");
    shop.ok("compact");
    assert_eq!(shop.rows("t"), "id,v,w;1,a,");
}

#[test]
#[ignore = "needs scripts/services"]
fn duckdb_says_what_to_do_about_a_view_that_a_rename_broke() {
    let shop = Shop::on("duckdb");
    shop.pipeline("t", "primary_key: id", "append-log").load("t", "id,v;1,a").exits(0, &[]);
    shop.sql("ALTER TABLE t__log RENAME COLUMN v TO w");
    shop.load("t", "id,w;2,b").exits(1, &["drop the view `t`"]);
}

fn an_older_state_table_is_refused(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "append-log");
    for value in ["a", "b", "c"] {
        shop.load("t", &format!("id,v;1,{value}")).exits(0, &[]);
    }
    shop.sql("UPDATE t__state SET commits = 1");
    shop.load("t", "id,v;1,d").exits(1, &["`t__state` counts 1", "set `commits` to 3"]);
    assert_eq!(shop.rows("t"), "id,v;1,c");
    shop.sql("UPDATE t__state SET commits = 3");
    shop.ok("run");
    assert_eq!(shop.rows("t"), "id,v;1,d");
}

fn lost_records_are_pointed_out(shop: &Shop) {
    shop.write(
        "t.yaml",
        "source: {path: t.csv, only_new_files: true}\ntarget: {table: t, primary_key: id}\nstrategy: upsert",
    );
    assert!(!shop.load("t", "id;1").exits(0, &[]).stderr.contains("warning"));
    shop.sql("DROP TABLE t__runs");
    shop.sql("DROP TABLE t__files");
    shop.attempt("run").exits(0, &["`t__runs` was dropped", "no `t__files`"]);
}

fn a_stored_column_that_becomes_the_delete_column_is_pointed_out(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id,gone;1,true;2,false").exits(0, &[]);
    shop.pipeline("t", "primary_key: id", "upsert, delete_column: gone");
    shop.load("t", "id,gone;2,true").exits(0, &["`gone` is also stored"]);
    shop.pipeline("t", "primary_key: id, columns: {gone: bool}", "upsert, delete_column: gone");
    assert!(!shop.ok("run").stderr.contains("warning"));
    assert_eq!(shop.rows("t"), "id,gone;1,true");
}
