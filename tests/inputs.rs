//! Quarantine, landing folders, schema drift and standard input.

use std::fs::File;

use crate::shop::{KEYED, Shop, on_local_sinks};

on_local_sinks!(
    rejects_can_be_mended_and_loaded,
    a_landing_folder_loads_each_file_once,
    a_new_column_reaches_the_view
);

fn rejects_can_be_mended_and_loaded(shop: &Shop) {
    shop.write(
        "t.yaml",
        "source: {path: t.csv, on_bad_row: quarantine}\ntarget: {table: t, primary_key: id, columns: {n: int64}}\nstrategy: upsert",
    );
    shop.write("t.csv", "id,n,note\n1,1,a\n2,two,\"b, c\"\n,3,d\n");
    let report = &shop.json("run")[0];
    assert_eq!([&report["rows_read"], &report["rows_written"], &report["rows_rejected"]], [3, 1, 2]);
    assert_eq!(shop.sql("SELECT number, file, line FROM t__rejects ORDER BY line"), "1,t.csv,3;1,t.csv,4");

    let reject = shop
        .try_with(&["query", "SELECT record, reason FROM t__rejects WHERE line = 3", "-o", "json"], |c| c);
    let reject: serde_json::Value = serde_json::from_str(&reject.stdout).unwrap();
    assert!(reject[0]["reason"].as_str().unwrap().contains("`two`"));
    shop.load("t", &format!("id,n,note;{}", reject[0]["record"].as_str().unwrap().replace("two", "2")))
        .exits(0, &[]);
    assert_eq!(shop.rows("t"), "id,n,note;1,1,a;2,2,\"b, c\"");
}

fn a_landing_folder_loads_each_file_once(shop: &Shop) {
    shop.write("t.yaml", "source: {path: in/*.csv, only_new_files: true}\ntarget: {table: t, primary_key: id}\nstrategy: append-log");
    assert_eq!(shop.json("run")[0]["status"], "nothing_to_do");
    shop.write("in/1.csv", "id,v\n1,a\n").write("in/2.csv", "id,v\n1,b\n");
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| shop.ok("run")))));
    shop.write("in/0.csv", "id,v\n2,c\n");
    assert_eq!(shop.json("run")[0]["rows_read"], 1);
    assert_eq!(
        (shop.rows("t").as_str(), shop.sql("SELECT count(*) FROM t__log").as_str()),
        ("id,v;1,b;2,c", "3")
    );

    shop.write("in/1.csv", "id,v\n1,mended\n").attempt("run").exits(1, &["changed", "1.csv", "--source"]);
    shop.ok("run --source in/1.csv");
    assert_eq!(shop.json("run")[0]["status"], "nothing_to_do");
    assert_eq!(shop.rows("t"), "id,v;1,mended;2,c");
}

fn landing_pipeline(path: &str) -> String {
    format!(
        "source: {{path: {path}, only_new_files: true}}\ntarget: {{table: t, primary_key: id}}\nstrategy: upsert"
    )
}

#[test]
fn moving_the_pipeline_loads_no_file_again() {
    let shop = Shop::on("sqlite");
    shop.write("t.yaml", landing_pipeline("in/*/a.csv"))
        .write("in/1/a.csv", "id,v\n1,old\n")
        .ok("run t.yaml");
    shop.write("fix.csv", "id,v\n1,mended\n").ok("run t.yaml --source fix.csv");
    shop.write("moved/t.yaml", landing_pipeline("../in/*/a.csv"));
    assert_eq!(shop.json("run moved/t.yaml")[0]["status"], "nothing_to_do");
    assert_eq!(shop.rows("t"), "id,v;1,mended");
    shop.write("in/1/a.csv", "id,v\n1,edited\n").attempt("run moved/t.yaml").exits(1, &["have changed"]);
    shop.write("in/1/a.csv", "id,v\n1,old\n");

    // The same bytes in another day's folder are a new file, even once the first is archived.
    std::fs::rename(shop.path("in/1"), shop.path("in/2")).unwrap();
    shop.ok("run moved/t.yaml");
    assert_eq!(shop.rows("t"), "id,v;1,old");
}

#[test]
fn a_file_that_is_named_is_never_passed_over_in_silence() {
    let shop = Shop::new();
    shop.write("t.yaml", "source: {path: '*.csv', only_new_files: true}\ntarget: {table: t, primary_key: id}\nstrategy: upsert");
    shop.attempt("run --source typo.csv").exits(1, &["no file matches typo.csv"]);
    shop.write("a.csv", "id\n1\n").ok("run");
    shop.attempt("run --source a.csv").exits(0, &["skipping", "a.csv"]);
    shop.attempt("run t.yaml --source a.csv a.csv").exits(2, &["repeat --source"]);
}

#[test]
fn one_line_that_is_no_header_refuses_its_batch() {
    for options in ["on_schema_change: ignore", "on_missing_column: fill_null"] {
        let shop = Shop::new();
        let target = format!("{{table: t, partition_by: day, {options}}}");
        shop.write(
            "t.yaml",
            format!("source: {{path: '*.csv'}}\ntarget: {target}\nstrategy: partition-replace"),
        );
        shop.write("1.csv", "day,n\n2025-03-01,1\n").write("2.csv", "day,n\n2025-03-01,2\n").ok("run");
        for line in ["<html>403 Forbidden</html>", "2025-03-01,2\n"] {
            shop.write("2.csv", line).attempt("run").exits(1, &["2.csv:1", "no column `day`"]);
        }
        assert_eq!(shop.rows("t"), "day,n;2025-03-01,1;2025-03-01,2");
    }
}

#[test]
fn a_key_that_is_read_as_a_decimal_is_pointed_out() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id", "upsert")
        .load("t", "id;1.1;1.10")
        .exits(0, &["`id` is in the key"]);
}

fn a_new_column_reaches_the_view(shop: &Shop) {
    for (strategy, t) in KEYED.into_iter().zip(["u", "a", "s"]) {
        shop.pipeline(t, "primary_key: id", strategy).load(t, "id;1").exits(0, &[]);
        shop.ok(&format!("compact {t}.yaml"));
        shop.load(t, "id,day;2,2025-03-01").exits(0, &["new column `day` (date)"]);
        assert_eq!(shop.sql(&format!("SELECT * FROM {t} ORDER BY id")), "1,;2,2025-03-01");
    }
}

#[test]
fn standard_input_is_a_source() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id", "upsert").write("piped", "id,v\n1,a\n");
    let input = File::open(shop.path("piped")).unwrap();
    shop.try_with(&["run", "--source", "-"], |command| command.stdin(input)).exits(0, &[]);
    assert_eq!(shop.rows("t"), "id,v;1,a");
}

#[test]
fn a_footer_that_makes_a_column_text_is_pointed_out() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id", "upsert")
        .load("t", "id,n;1,2;Total,2")
        .exits(0, &["`id` starts with int64 values"]);
}

#[test]
fn a_column_that_becomes_text_for_want_of_values_is_pointed_out() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id, columns: {declared: int64}", "upsert, delete_column: gone");
    let first = shop.load("t", "id,n,declared,gone;1,,,true").exits(0, &["`n` has no value yet"]);
    assert!(!first.stderr.contains("`declared`"), "{}", first.stderr);
    assert_eq!(shop.load("t", "id,n,declared;2,,").stderr, "");
}

#[test]
fn text_is_not_proposed_for_the_partition_column() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id, partition_by: DAY", "upsert");
    let said = shop.load("t", "id,day;1,01/02/2025").exits(1, &["`source.date_format`"]).stderr;
    assert!(!said.contains("`string`"), "{said}");
    shop.load("t", "id,day,born;1,2025-02-01,01/02/2025").exits(1, &["declare it as `string`"]);
}

#[test]
fn null_is_not_proposed_for_a_column_that_refuses_it() {
    let shop = Shop::on("sqlite");
    shop.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, ver INTEGER, n INTEGER NOT NULL, m INTEGER)");
    shop.pipeline("t", "primary_key: id", "upsert, order_by: ver");
    for row in ["NA,1,1,1", "1,NA,1,1", "1,1,NA,1"] {
        let said = shop.load("t", &format!("id,ver,n,m;{row}")).exits(1, &["takes no NULL"]).stderr;
        assert!(!said.contains("null_if"), "{said}");
    }
    shop.load("t", "id,ver,n,m;1,1,1,NA").exits(1, &["`source.null_if"]);
}

#[test]
fn a_space_that_yaml_takes_for_a_letter_is_pointed_out() {
    for space in ['\u{a0}', '\u{3000}'] {
        let yaml = format!("source:\n  path:{space}t.csv\n  format: csv\n");
        Shop::new()
            .write("t.yaml", yaml)
            .attempt("run t.yaml")
            .exits(2, &["line 2 has a no-break or full-width"]);
    }
}

#[test]
fn yaml_may_have_a_bom_and_crlf() {
    let shop = Shop::new();
    shop.write("t.yaml", "\u{feff}source:\r\n  path: t.csv\r\ntarget:\r\n  table: t\r\n  primary_key: id\r\nstrategy: upsert\r\n");
    shop.load("t", "id;1").exits(0, &[]);
    shop.write("t.yaml", b"name: caf\xe9\nsource: {}").attempt("run").exits(2, &["t.yaml", "UTF-8"]);
}

#[test]
fn a_damaged_file_is_applied_whole_or_not_at_all() {
    let (shop, mut rng) = (Shop::new(), fastrand::Rng::with_seed(1));
    shop.pipeline("t", "partition_by: day, on_schema_change: ignore", "partition-replace");
    let clean: String = (0..20).map(|n| format!("2025-03-01,{n},\"a, b\"\n")).collect();
    let (clean, mut outcomes) = (format!("day,n,v\n{clean}").into_bytes(), [0, 0]);
    for _ in 0..60 {
        shop.write("t.csv", &clean).ok("run");
        let (before, mut damaged) = (shop.rows("t"), clean.clone());
        damaged[rng.usize(..clean.len())] = rng.u8(..);
        let ran = shop.write("t.csv", damaged).attempt("run");
        match ran.code {
            0 => assert_eq!(shop.sql("SELECT count(*) FROM t"), "20", "{ran:?}"),
            _ => assert_eq!((ran.code, shop.rows("t")), (1, before), "{ran:?}"),
        }
        outcomes[ran.code as usize] += 1;
        shop.sql("DELETE FROM t");
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

fn is_refused_in_little_memory(shop: &Shop, arguments: &str, says: &str) {
    let script = format!("ulimit -d 500000 && ulimit -t 120 && exec \"$0\" run t.yaml {arguments}");
    let output = shop.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_mergeline")]).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(1 | 2)) && messages.contains(says),
        "{arguments}: {output:?}"
    );
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let shop = Shop::new();
    // Gzip members may follow one another, so this is one line of 10 GB.
    let member = shop
        .write("part", "a".repeat(10 << 20))
        .command("gzip")
        .args(["-c", "part"])
        .output()
        .unwrap()
        .stdout;
    shop.pipeline("t", "primary_key: id", "upsert").write("bomb.jsonl.gz", member.repeat(1000));
    is_refused_in_little_memory(&shop, "--source bomb.jsonl.gz", "32 MiB");
    shop.write("wide.csv", (0..10_001).fold("id".to_owned(), |header, n| format!("{header},c{n}")));
    is_refused_in_little_memory(&shop, "--source wide.csv", "columns");
    shop.write(
        "deep.jsonl",
        format!("{{\"id\":1}}\n{{\"id\":2,\"v\":{}{}}}", "[".repeat(1 << 20), "]".repeat(1 << 20)),
    );
    is_refused_in_little_memory(&shop, "--source deep.jsonl", "deep.jsonl:2");
    shop.write("t.yaml", format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100_000)));
    is_refused_in_little_memory(&shop, "", "aliases");
}
