//! What only DuckDB has: vectors, a limit on memory, and a file whose name is a catalog's.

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
        std::fs::rename(shop.path("store.duckdb"), shop.path("moved.duckdb")).unwrap();
        shop.url = Some("duckdb:moved.duckdb".into());
        assert_eq!(shop.sql("SELECT v FROM store.t ORDER BY id"), "a;c");
    }
}

#[test]
fn a_missing_library_is_named_with_the_version_to_install() {
    Shop::on("duckdb")
        .try_with(&["query", "SELECT 1"], |command| command.env("MERGELINE_DUCKDB_LIB", "./nowhere.so"))
        .exits(1, &["nowhere.so", "1.5 or later", "MERGELINE_DUCKDB_LIB"]);
}
