//! Whose a target's loaded files and batch ids are, when pipelines share it, move or change their names.
//! The strategy is a log, in which a batch that is applied again shows.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(
    two_landing_folders_feed_one_table,
    two_pipelines_each_apply_a_batch_id_once,
    no_renaming_or_moving_applies_anything_again,
    a_querys_batch_id_outlives_a_new_column,
);

const LANDING: &str = "path: in/*.csv, only_new_files: true";

fn pipeline(shop: &Shop, file: &str, source: &str, more: &str) {
    let target = "target: {table: t, primary_key: id}\nstrategy: append-log";
    shop.write("mergeline.yaml", "{}").write(file, format!("source: {{{source}}}\n{target}\n{more}"));
}

fn rename(shop: &Shop, from: &str, to: &str) {
    fs::create_dir_all(shop.path(to).parent().unwrap()).unwrap();
    fs::rename(shop.path(from), shop.path(to)).unwrap();
}

fn logged(shop: &Shop) -> String {
    shop.sql("SELECT id FROM t__log ORDER BY id")
}

fn two_landing_folders_feed_one_table(shop: &Shop) {
    for side in ["east", "west"] {
        pipeline(shop, &format!("{side}/{side}.yaml"), LANDING, "");
    }
    shop.write("east/in/a.csv", "id\n1\n").write("east/in/b.csv", "id\n2\n").ok("run east/east.yaml");
    // One has a name of the other folder's, and one has the bytes too.
    shop.write("west/in/a.csv", "id\n3\n").write("west/in/b.csv", "id\n2\n").ok("run west/west.yaml");
    assert_eq!(shop.statuses("run"), ["nothing_to_do"; 2]);
    assert_eq!(logged(shop), "1;2;2;3");
}

fn two_pipelines_each_apply_a_batch_id_once(shop: &Shop) {
    for (id, side) in [(1, "east"), (2, "west")] {
        pipeline(shop, &format!("{side}.yaml"), &format!("path: {side}.csv"), "");
        shop.write(&format!("{side}.csv"), format!("id\n{id}\n"));
    }
    assert_eq!(shop.statuses("run --batch-id monday"), ["applied"; 2]);
    assert_eq!(shop.statuses("run --batch-id monday"), ["already_applied"; 2]);
    shop.write("west.csv", "id\n3\n").attempt("run west.yaml --batch-id monday").exits(1, &["other content"]);
    assert_eq!(logged(shop), "1;2");
}

fn no_renaming_or_moving_applies_anything_again(shop: &Shop) {
    pipeline(shop, "a/first.yaml", LANDING, "");
    pipeline(shop, "other/other.yaml", LANDING, "");
    shop.write("other/in/1.csv", "id\n100\n").write("a/in/0.csv", "id\n0\n").ok("run");
    let changes = [
        ("a/first.yaml", "a/second.yaml"),
        ("a", "deep/b"),
        ("deep/b/second.yaml", "deep/b/first.yaml"),
        ("deep/b/first.yaml", "deep/b/second.yaml"),
    ];
    for (id, (from, to)) in (1..).zip(changes) {
        let folder = from.rsplit_once('/').map_or(from, |(folder, _)| folder);
        let run = format!("run --exclude other --batch-id {id}");
        shop.write(&format!("{folder}/in/{id}.csv"), format!("id\n{id}\n")).ok(&run);
        rename(shop, from, to);
        assert_eq!(shop.statuses(&run), ["already_applied"], "{to}");
        assert_eq!(shop.statuses("run"), ["nothing_to_do"; 2], "{to}");
    }
    assert_eq!(logged(shop), "0;1;2;3;4;100");
}

#[test]
fn a_pipeline_that_moves_away_from_its_files_under_a_new_name_still_knows_them() {
    let shop = Shop::new();
    pipeline(&shop, "old.yaml", LANDING, "");
    shop.write("in/a.csv", "id\n1\n").ok("run");
    fs::remove_file(shop.path("old.yaml")).unwrap();
    pipeline(&shop, "pipelines/new.yaml", "path: ../in/*.csv, only_new_files: true", "");
    shop.write("in/b.csv", "id\n2\n").attempt("run").exits(0, &["`new` is taken for `old`"]);
    assert_eq!(shop.ok("run").stderr, "");
    assert_eq!(logged(&shop), "1;2");
}

#[test]
fn a_new_pipeline_in_place_of_an_old_one_is_told_how_to_say_so() {
    let shop = Shop::new();
    pipeline(&shop, "east/east.yaml", LANDING, "");
    shop.write("east/in/a.csv", "id\n1\n").ok("run");
    fs::remove_dir_all(shop.path("east")).unwrap();
    pipeline(&shop, "west/west.yaml", LANDING, "");
    shop.write("west/in/a.csv", "id\n2\n").attempt("run").exits(1, &["changed", "`renamed_from: []`"]);
    pipeline(&shop, "west/west.yaml", LANDING, "renamed_from: []");
    shop.ok("run");
    assert_eq!(logged(&shop), "1;2");
}

#[test]
fn a_file_that_another_pipeline_loaded_is_only_loaded_again_by_one_that_differs() {
    let shop = Shop::new();
    pipeline(&shop, "old.yaml", LANDING, "");
    shop.write("in/a.csv", "id\n1\n").ok("run");
    pipeline(&shop, "copy.yaml", LANDING, "");
    assert_eq!(shop.statuses("run copy.yaml"), ["nothing_to_do"]);
    pipeline(&shop, "other.yaml", &format!("{LANDING}, null_if: x"), "");
    shop.attempt("run other.yaml").exits(0, &["`old` has loaded `in/a.csv` into this table too"]);
    pipeline(&shop, "copy.yaml", LANDING, "renamed_from: []");
    assert_eq!(shop.ok("run copy.yaml").stderr, "");
    assert_eq!(logged(&shop), "1;1;1");
}

#[test]
fn a_copy_has_the_batch_ids_of_the_original_that_it_names() {
    let shop = Shop::new();
    pipeline(&shop, "old.yaml", "path: a.csv", "");
    shop.write("a.csv", "id\n1\n").ok("run --batch-id a");
    pipeline(&shop, "new.yaml", "path: a.csv", "renamed_from: old");
    assert_eq!(shop.statuses("run new.yaml --batch-id a"), ["already_applied"]);
}

#[test]
fn a_repository_may_move_away_from_a_landing_folder_outside_it() {
    let shop = Shop::new();
    let source = format!("path: '{}/*.csv', only_new_files: true", shop.path("land/in").display());
    pipeline(&shop, "repo/t.yaml", &source, "");
    shop.write("repo/mergeline.yaml", "{}").write("land/in/a.csv", "id\n1\n");
    shop.ok("run repo --sink sqlite:mergeline.db");
    for (from, to) in [("repo", "far/down/repo"), ("far/down/repo", "land/repo")] {
        rename(&shop, from, to);
        assert_eq!(shop.statuses(&format!("run {to} --sink sqlite:mergeline.db")), ["nothing_to_do"], "{to}");
    }
}

#[test]
fn a_name_with_a_variable_stands_for_several_pipelines_and_can_change_too() {
    let shop = Shop::new();
    shop.write("a.csv", "id\n1\n");
    for (name, status) in
        [("orders", "applied"), ("orders_${env}", "already_applied"), ("${env}_sales", "already_applied")]
    {
        pipeline(&shop, "t.yaml", "path: a.csv", &format!("name: {name}"));
        assert_eq!(shop.statuses("run --batch-id a --var env=eu"), [status], "{name}");
    }
    shop.ok("run --batch-id b --var env=eu");
    assert_eq!(shop.statuses("run --batch-id b --var env=us"), ["applied"]);
}

#[test]
fn a_pipeline_may_move_and_take_the_name_of_one_that_is_gone() {
    let shop = Shop::new();
    pipeline(&shop, "orders.yaml", "path: old/*.csv, only_new_files: true", "");
    pipeline(&shop, "orders_v2.yaml", LANDING, "");
    shop.write("old/a.csv", "id\n1\n").write("in/a.csv", "id\n2\n").ok("run");
    for file in ["orders.yaml", "orders_v2.yaml"] {
        fs::remove_file(shop.path(file)).unwrap();
    }
    pipeline(&shop, "etl/orders.yaml", "path: ../in/*.csv, only_new_files: true", "");
    assert_eq!(shop.statuses("run"), ["nothing_to_do"]);
}

#[test]
fn two_files_of_one_name_are_told_that_they_are_one_pipeline() {
    let shop = Shop::new();
    for (id, side) in [(1, "east"), (2, "west")] {
        pipeline(&shop, &format!("{side}/p.yaml"), "path: a.csv", "");
        shop.write(&format!("{side}/a.csv"), format!("id\n{id}\n"));
    }
    shop.ok("run east/p.yaml --batch-id a");
    shop.attempt("run west/p.yaml --batch-id b").exits(0, &["namesake in `east/p.yaml`", "`name`"]);
    pipeline(&shop, "west/p.yaml", "path: a.csv", "name: west\nrenamed_from: []");
    assert_eq!(shop.statuses("run west/p.yaml --batch-id a"), ["applied"]);
}

#[test]
fn a_misspelt_earlier_name_applies_nothing_again() {
    let shop = Shop::new();
    pipeline(&shop, "old.yaml", LANDING, "");
    shop.write("in/a.csv", "id\n1\n").ok("run");
    fs::remove_file(shop.path("old.yaml")).unwrap();
    pipeline(&shop, "new.yaml", LANDING, "renamed_from: odl");
    assert_eq!(shop.statuses("run"), ["nothing_to_do"]);
}

#[test]
fn a_file_at_a_new_path_is_new_whatever_it_holds() {
    let shop = Shop::new();
    pipeline(&shop, "t.yaml", "path: '**/*.csv', only_new_files: true", "");
    for (name, id) in
        [("door.csv", 1), ("monday/door.csv", 2), ("tuesday/door.csv", 1), ("x/monday/door.csv", 2)]
    {
        shop.write(name, format!("id\n{id}\n")).ok("run");
        fs::remove_file(shop.path(name)).unwrap();
    }
    assert_eq!(logged(&shop), "1;1;2;2");
}

#[test]
fn names_that_are_not_utf8_are_told_apart() {
    let shop = Shop::new();
    pipeline(&shop, "t.yaml", LANDING, "");
    fs::create_dir(shop.path("in")).unwrap();
    for (id, name) in [b"\x82\xa0.csv", b"\x82\xa2.csv"].into_iter().enumerate() {
        fs::write(shop.path("in").join(OsStr::from_bytes(name)), format!("id\n{id}\n")).unwrap();
        assert_eq!(shop.statuses("run"), ["applied"]);
    }
    assert_eq!(shop.statuses("run"), ["nothing_to_do"]);
    assert_eq!(logged(&shop), "0;1");
}

#[test]
fn a_retry_with_a_batch_id_leaves_files_that_landed_since_to_the_next_run() {
    let shop = Shop::new();
    pipeline(&shop, "t.yaml", LANDING, "");
    shop.write("in/a.csv", "id\n1\n").ok("run --batch-id 09:00");
    shop.write("in/b.csv", "id\n2\n")
        .attempt("run --batch-id 09:00")
        .exits(0, &["waits for a run with another id"]);
    assert_eq!(logged(&shop), "1");
    shop.ok("run --batch-id 09:10");
    assert_eq!(logged(&shop), "1;2");
}

fn a_querys_batch_id_outlives_a_new_column(shop: &Shop) {
    pipeline(shop, "t.yaml", "sql: 'SELECT ${id} AS id, 2 AS n'", "");
    shop.ok("run --batch-id monday --var id=1");
    shop.write("wider.csv", "id,n,note\n2,2,a\n").ok("run --source wider.csv");
    assert_eq!(shop.statuses("run --batch-id monday --var id=1"), ["already_applied"]);
    shop.attempt("run --batch-id monday --var id=3").exits(1, &["other content"]);
}

#[test]
fn a_file_at_a_new_path_is_new_beside_records_of_format_1_too() {
    let shop = Shop::new();
    pipeline(&shop, "t.yaml", "path: '**/*.csv', only_new_files: true", "");
    shop.write("stock.csv", "id\n1\n").ok("run");
    shop.sql("UPDATE t__files SET pipeline = NULL, pipeline_file = NULL, source_options = NULL");
    shop.sql("UPDATE t__runs SET pipeline_file = NULL, source_options = NULL");
    assert_eq!(shop.statuses("run"), ["nothing_to_do"]);
    rename(&shop, "stock.csv", "tuesday/stock.csv");
    assert_eq!(shop.statuses("run"), ["applied"]);
}
