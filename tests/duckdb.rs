//! What only DuckDB has: vectors, a limit on memory, and a file with a header, a log and a catalog's name.

use std::{fs, os::unix::fs::symlink, process::Output};

use crate::shop::Shop;

#[test]
#[ignore = "needs scripts/services"]
fn json_loads_past_the_first_vector_at_any_depth() {
    let shop = Shop::on("duckdb");
    let columns = "{doc: json, docs: 'array<json>', part: 'struct<doc json>'}";
    let target = format!("{{table: t, primary_key: id, columns: {columns}}}");
    shop.write("t.yaml", format!("source: {{path: t.jsonl}}\ntarget: {target}\nstrategy: upsert"));
    let rows = (0..5000).map(|n| {
        serde_json::json!({"id": n, "doc": {"n": n}, "docs": [{"n": n}], "part": {"doc": {"n": n}}})
            .to_string()
    });
    shop.write("t.jsonl", rows.collect::<Vec<_>>().join("\n")).ok("run");
    let are_right = ["doc", "docs[1]", "part.doc"].map(|doc| format!("{doc} = '{{\"n\":' || id || '}}'"));
    assert_eq!(shop.sql(&format!("SELECT count(*) FROM t WHERE {}", are_right.join(" AND "))), "5000");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_batch_beyond_the_memory_limit_spills_to_disk() {
    let shop = Shop::on("duckdb");
    let sql =
        "SELECT range AS id, DATE '2025-03-01' AS day, repeat(md5(range::text), 32) AS v FROM range(200000)";
    shop.write(
        "t.yaml",
        format!(
            "source:\n  sql: {sql}\ntarget: {{table: t, partition_by: day}}\nstrategy: partition-replace"
        ),
    );
    shop.attempt("run --sink duckdb:store.duckdb?memory_limit=1MB")
        .exits(1, &["raise the sink's `memory_limit`"]);
    shop.ok("run --sink duckdb:store.duckdb?memory_limit=100MB");
    assert_eq!(shop.sql("SELECT count(*) FROM t WHERE v = repeat(md5(id::text), 32)"), "200000");
    assert!(!shop.path("store.duckdb.tmp").exists());
}

#[test]
#[ignore = "needs scripts/services"]
fn a_schema_may_have_the_files_name_and_the_file_may_be_renamed() {
    for strategy in crate::shop::KEYED {
        let mut shop = Shop::on("duckdb");
        shop.write(
            "t.yaml",
            format!(
                "source: {{path: t.csv}}\ntarget: {{table: store.t, primary_key: id}}\nstrategy: {strategy}"
            ),
        );
        shop.load("t", "id,v;1,a;2,b").exits(0, &[]);
        shop.load("t", "id,v,w;2,c,d").exits(0, &[]);
        shop.ok("compact t.yaml");
        assert_eq!(shop.rows("t"), "id,v,w;1,a,;2,c,d");
        fs::rename(shop.path("store.duckdb"), shop.path("moved.duckdb")).unwrap();
        shop.url = Some("duckdb:moved.duckdb".into());
        assert_eq!(shop.sql("SELECT v FROM store.t ORDER BY id"), "a;c");
    }
}

/// A first run that may write files of at most `blocks` times 512 bytes, after the shell's `preparation`.
fn first_run_within(shop: &Shop, blocks: u32, preparation: &str) -> Output {
    shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id\n1\n");
    let script = format!("{preparation}; ulimit -f {blocks}; exec \"$0\" run t.yaml");
    shop.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_mergeline")]).output().unwrap()
}

#[track_caller]
fn assert_a_rerun_loads_and_tidies_up(shop: &Shop) {
    shop.ok("run t.yaml");
    assert_eq!(shop.rows("t"), "id;1");
    let names =
        fs::read_dir(shop.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with("store.")).collect::<Vec<_>>(), ["store.duckdb"]);
}

/// A new file's header has three parts, of 8 blocks each.
const BEFORE_EACH_PART_OF_THE_HEADER: [u32; 3] = [0, 8, 16];

#[test]
#[ignore = "needs scripts/services"]
fn a_kill_while_the_file_is_created_leaves_nothing_in_the_way() {
    for blocks in BEFORE_EACH_PART_OF_THE_HEADER {
        let shop = Shop::on("duckdb");
        // A write past the limit kills the process.
        let killed = first_run_within(&shop, blocks, "ulimit -c 0");
        assert_eq!(killed.status.code(), None, "{killed:?}");
        shop.attempt("show t.yaml").exits(1, &["does not exist in"]);
        assert_a_rerun_loads_and_tidies_up(&shop);
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_disk_that_fills_while_the_file_is_created_leaves_nothing_in_the_way() {
    for blocks in BEFORE_EACH_PART_OF_THE_HEADER {
        let shop = Shop::on("duckdb");
        let failed = first_run_within(&shop, blocks, "trap '' XFSZ");
        assert_eq!(failed.status.code(), Some(1), "{failed:?}");
        assert!(String::from_utf8_lossy(&failed.stderr).contains("free space"), "{failed:?}");
        assert_a_rerun_loads_and_tidies_up(&shop);
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn the_log_of_a_deleted_file_does_not_reach_a_new_one() {
    let shop = Shop::on("duckdb");
    shop.sql("PRAGMA disable_checkpoint_on_shutdown; CREATE TABLE old AS SELECT 1 AS id");
    assert!(shop.path("store.duckdb.wal").exists());
    fs::remove_file(shop.path("store.duckdb")).unwrap();
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(0, &[]);
    assert_eq!(shop.sql("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'old'"), "0");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_file_that_is_made_through_links_keeps_its_log_beside_it() {
    let shop = Shop::on("duckdb");
    symlink("link.duckdb", shop.path("store.duckdb")).unwrap();
    symlink("real.duckdb", shop.path("link.duckdb")).unwrap();
    shop.sql("PRAGMA disable_checkpoint_on_shutdown; CREATE TABLE t AS SELECT 1 AS id");
    assert!(shop.path("store.duckdb").is_symlink() && shop.path("real.duckdb.wal").exists());
    assert_eq!(shop.sql("SELECT id FROM t"), "1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_link_that_leads_nowhere_is_refused_and_kept() {
    for end in ["store.duckdb", "unmounted/real.duckdb"] {
        let shop = Shop::on("duckdb");
        symlink(end, shop.path("store.duckdb")).unwrap();
        shop.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(1, &["cannot create", end]);
        assert!(shop.path("store.duckdb").is_symlink());
    }
}

#[test]
fn a_missing_library_is_named_with_the_version_to_install() {
    Shop::on("duckdb")
        .try_with(&["query", "SELECT 1"], |command| command.env("MERGELINE_DUCKDB_LIB", "./nowhere.so"))
        .exits(1, &["nowhere.so", "1.5 or later", "MERGELINE_DUCKDB_LIB"]);
}
