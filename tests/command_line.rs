//! What the commands print, and how they exit.

use insta::assert_snapshot;
use serde_json::json;

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(a_plan_is_the_script_of_the_run, the_report_counts_rows);

fn a_plan_is_the_script_of_the_run(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert, order_by: ver, delete_column: gone")
        .write("t.csv", "id,ver\n1,1\n");
    // In a project, the run record names the pipeline's file without the scratch folder.
    shop.write("mergeline.yaml", "{}").ok("plan");
    assert!(!shop.path(&format!("store.{}", shop.sink)).exists());
    shop.attempt("show t").exits(1, &["does not exist"]);
    shop.ok("run");

    shop.write("t.csv", "id,ver,gone,v\n1,2,true,\n2,1,,a\n2,2,,b\n");
    let script = shop.json("plan")[0]["script"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sql| sql.as_str().unwrap())
        .collect::<Vec<_>>()
        .join(";\n");
    let script = without_ids(&script);
    assert_snapshot!(format!("upsert_on_{}", shop.sink), script);
    let log = without_ids(
        &shop.try_with(&["run"], |command| command.env("RUST_LOG", "mergeline_sinks=debug")).stderr,
    );
    let log = log.replace("\ndebug: t: ", ";\n");
    // Only the run knows the figures in its record.
    let (before, record) = script.split_once(r#"AS "layout","#).unwrap();
    let (_, after) = record.split_once(';').unwrap();
    assert!(log.contains(before) && log.contains(r#"1 AS "rows_written""#) && log.contains(after), "{log}");
}

/// `text` with each generated id, which is 32 hexadecimal digits, as `ID`.
fn without_ids(text: &str) -> String {
    let ids = text.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| word.len() == 32);
    ids.fold(text.to_owned(), |text, id| text.replace(id, "ID"))
}

fn the_report_counts_rows(shop: &Shop) {
    shop.pipeline("t", "primary_key: id, partition_by: day", "upsert, order_by: ver, delete_column: gone");
    shop.load("t", "id,day,ver;1,2025-03-01,5;2,2025-03-01,5;3,2025-03-01,5").exits(0, &[]);
    shop.write(
        "t.csv",
        "id,day,ver,gone\n1,2025-03-02,6,\n2,,6,true\n3,2025-03-03,4,\n4,2025-03-02,1,\n4,2025-03-02,2,\n",
    );
    let mut report = shop.json("run --batch-id monday")[0].take();
    assert!(report["seconds"].take().is_number());
    let expected = json!({
        "pipeline": "t", "table": "t", "strategy": "upsert", "action": "load", "status": "applied", "commit": 2,
        "rows_read": 5, "rows_written": 2, "rows_deleted": 1, "rows_stale": 2, "rows_unchanged": 0,
        "rows_rejected": 0,
        "partitions": ["2025-03-02", "2025-03-03"], "seconds": null, "bytes_billed": null, "job_ids": [], "warnings": [],
    });
    assert_eq!(report, expected);
    let history = shop.json("history");
    assert_eq!([&history[0]["rows_written"], &history[0]["rows_deleted"]], [2, 1]);
    assert_eq!(shop.sql("SELECT count(*) FROM t__runs WHERE seconds >= 0"), "2");
    assert_eq!(
        [&history[0]["batch_id"], &history[0]["number"], &history[1]["rows_read"]],
        [&json!("monday"), &json!(2), &json!(3)]
    );
}

#[test]
fn yaml_mistakes_are_all_named_with_their_lines() {
    let shop = Shop::new();
    shop.write(
        "mergeline.yaml",
        "sinks:\n  local: {type: sqlite, pth: a.db}\ndefaults:\n  source:\n    skip_lines: many\n",
    );
    shop.write(
        "a.yaml",
        "source:\n  path: ${ML_UNSET}/a.csv\n  timezone: Asia/Tokio\ntarget:\n  table: a\n  unique_key: id\n  columns:\n    \
         id: int64\n    n: integer\n  on_schema_change: sync_all_columns\nstrategy:\n  type: upsert\n  orderby: v\n  \
         partial_updates: maybe\n",
    );
    shop.write("b.yaml", "source: {path: b.csv, skip_lines: 0}\ntarget: {table: b}\nwrite_disposition: merge\ndepends_on: [c]\n");
    shop.write("c.yaml", "source: {path: c.csv, skip_lines: 0}\ntarget: {table: c}\nstrategy: insert_overwrite\ndepends_on: [b, z]\n");
    shop.write("d.yaml", "source:\n\tpath: d.csv\n");
    shop.write("e.yaml", "source: {path: e.csv, skip_lines: 0, encoding: sjiz}\ntarget: {table: e, primary_key: id}\nstrategy: upsert\n");
    shop.write(
        "f.yaml",
        "source: {path: f.csv, skip_lines: 0}\ntarget: {table: e, primary_key: id}\nstrategy: append-log\n",
    );
    shop.write("e.test.yaml", "tests:\n  - name: x\n    batches: [{rows: []}]\n    expected: []\n")
        .write("g.test.yaml", "");
    shop.write("compose.yaml", "services: {}\n").write("chart.yaml", "name: {{ .Release.Name }}: x\n");
    assert_snapshot!(shop.attempt("validate").exits(2, &[]).stderr);
    shop.attempt("run").exits(2, &["a.yaml:6"]);
    assert!(!shop.path("a.db").exists());
}

#[test]
fn a_bad_row_is_named_and_nothing_is_written() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id, columns: {n: int64}", "upsert");
    assert_snapshot!(shop.load("t", "id,n;1,2;2,\x1b[31mred").exits(1, &[]).stderr);
    assert_eq!(shop.sql("SELECT count(*) FROM sqlite_schema"), "0");
}

#[test]
fn a_table_for_people_is_aligned_harmless_and_short() {
    let shop = Shop::new();
    let more: String = (3..60).map(|id| format!(";{id},x,1")).collect();
    shop.pipeline("t", "primary_key: id", "upsert")
        .load("t", &format!("id,品名,n;1,お茶,12.50;2,\"\x1b[2J\n\",{more}"))
        .exits(0, &[]);
    assert_snapshot!(shop.ok("show t --limit 3").stdout);
    assert_eq!(shop.attempt("show t").exits(0, &["first 50 rows"]).stdout.lines().count(), 52);
    assert_eq!(shop.json("show t").as_array().unwrap().len(), 59);
}

#[test]
fn json_logs_serve_schedulers() {
    let shop = Shop::new();
    let ran = shop
        .pipeline("t", "primary_key: id", "upsert")
        .attempt("run --log-format json --output json")
        .exits(1, &[]);
    let event: serde_json::Value = serde_json::from_str(&ran.stderr).unwrap();
    assert_eq!([&event["level"], &event["pipeline"]], ["ERROR", "t"]);
    assert!(ran.stdout.contains(r#""status": "failed""#));
}

#[test]
fn bad_usage_exits_2() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id\n1\n");
    shop.attempt("run u.yaml").exits(2, &["no file `u.yaml`"]);
    shop.attempt("run --sink sqlit:a.db").exits(2, &["did you mean `sqlite`"]);
    shop.attempt("run --partition 2025-03-01").exits(2, &["takes no --partition"]);
    shop.attempt("run --output csv").exits(2, &["for rows"]);
    assert!(
        !shop.attempt("run --sink host=db,password=hunter2").exits(2, &["URL"]).stderr.contains("hunter2")
    );
}

#[test]
fn a_missing_duckdb_library_says_how_to_get_it() {
    let ran = Shop::on("duckdb")
        .try_with(&["query", "SELECT 1"], |command| command.env("MERGELINE_DUCKDB_LIB", "./none.so"));
    ran.exits(1, &["none.so", "conda-forge", "MERGELINE_DUCKDB_LIB"]);
}

#[test]
fn schemas_and_completions_know_the_plugins_and_flags() {
    let shop = Shop::new();
    assert!(shop.json("schema")["properties"]["strategy"].to_string().contains("forget_deletes_after"));
    assert!(shop.json("schema project").to_string().contains("maximum_bytes_billed"));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(shop.ok(&format!("completions {shell}")).stdout.contains("batch-id"));
    }
}
