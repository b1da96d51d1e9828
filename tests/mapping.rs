//! The mapping after each kind of source, what it keeps secret, and the warnings about a pipeline's first load.

use crate::shop::{KEYED, Shop, on_local_sinks};

on_local_sinks!(
    a_query_is_mapped_as_a_file_is,
    decimals_of_any_measures_are_exact,
    a_struct_that_grows_in_a_failed_commit_stays_as_it_was,
);

const CARD: &str = "4000111122223333";

fn pipeline(shop: &Shop, source: &str, target: &str, strategy: &str) {
    shop.write(
        "t.yaml",
        format!("source: {{{source}}}\ntarget: {{table: t, {target}}}\nstrategy: {{type: {strategy}}}"),
    );
}

fn a_query_is_mapped_as_a_file_is(shop: &Shop) {
    let mapping = "names: snake_case, rename: {No: id}, exclude: card, add: {day: 2025-03-01, n: {meta: commit}, at: {meta: time}}";
    let source = format!(r#"sql: 'SELECT 7 AS "No", 1.5 AS "Unit Price", {CARD} AS card', {mapping}"#);
    pipeline(shop, &source, "primary_key: id, partition_by: day", "upsert");
    shop.ok("run t.yaml");
    assert_eq!(shop.statuses("run t.yaml --batch-id a"), ["applied"]);
    assert_eq!(shop.statuses("run t.yaml --batch-id a"), ["already_applied"]);
    assert!(shop.rows("t").starts_with("id,unit_price,day,n,at;7,1.5,2025-03-01,2,20"), "{}", shop.rows("t"));
}

fn decimals_of_any_measures_are_exact(shop: &Shop) {
    let columns = "columns: {id: 'numeric(38,0)', price: 'numeric(5,2)', tiny: 'numeric(38,38)', o: 'struct<n numeric(5,2)>'}";
    let (most, least) = ("9".repeat(38), format!("0.{}1", "0".repeat(37)));
    for (at, strategy) in KEYED.into_iter().enumerate() {
        let t = &format!("t{at}");
        shop.pipeline(t, &format!("primary_key: id, {columns}"), strategy);
        for price in ["1", "-999.99"] {
            let ran = shop.load(t, &format!("id,price,tiny,o;{most},{price},{least},")).exits(0, &[]);
            assert!(!ran.stderr.contains("warning"), "{ran:?}");
        }
        for price in ["1000", "0.001"] {
            shop.load(t, &format!("id,price,tiny,o;1,{price},0,")).exits(1, &[price]);
        }
        assert_eq!(shop.rows(t), format!("id,price,tiny,o;{most},-999.99,{least},"));
    }
    for (price, code) in [("'1.50'", 0), ("'1.505'", 1), ("1.505", 1)] {
        pipeline(
            shop,
            &format!("sql: \"SELECT {price} AS price\""),
            "columns: {price: 'numeric(5,2)'}",
            "append",
        );
        shop.attempt("run t.yaml").exits(code, &[]);
    }
    assert_eq!(shop.rows("t"), "price;1.5");
}

fn a_struct_that_grows_in_a_failed_commit_stays_as_it_was(shop: &Shop) {
    let load = |line: &str| shop.write("t.jsonl", line).attempt("run t.yaml");
    pipeline(shop, "path: t.jsonl", "primary_key: id", "upsert");
    load(r#"{"id":1,"n":1,"o":{"a":1}}"#).exits(0, &[]);
    shop.sql("CREATE VIEW seen AS SELECT id FROM t");
    if shop.sink != "duckdb" {
        shop.sql("CREATE UNIQUE INDEX by_n ON t (n)");
        load(r#"{"id":2,"n":1,"o":{"b":2}}"#).exits(1, &[]);
        assert_eq!(shop.rows("t"), r#"id,n,o;1,1,"{""a"":1}""#);
    }
    load(r#"{"id":2,"n":2,"o":{"it's":2}}"#).exits(0, &["new field `o.it's` (int64)"]);
    let again = load(r#"{"id":2,"n":2,"o":{"it's":2}}"#).exits(0, &[]);
    assert!(!again.stderr.contains("new field"), "{again:?}");
    assert_eq!(shop.sql("SELECT count(*) FROM seen"), "2");
}

#[test]
fn what_is_excluded_reaches_no_table_and_no_message() {
    let event = |row: &str| format!(r#"{{"op":"u","before":{row},"after":{row},"source":{{"lsn":1}}}}"#);
    for (name, options, text, record) in [
        ("a.csv", "", format!("id,n,Card No\n1,x,\"{CARD}\""), Some("1,x,")),
        ("a.csv", "", format!("id,n,Card No\n1,{CARD}"), None),
        ("a.csv", "", format!("id,n,Card No,\n1,2,3,{CARD}"), None),
        ("a.csv", "", format!("id,s,Card No\n1,\"a,{CARD}\n2,b\",{CARD}"), None),
        ("a.csv", "", format!("1,2,{CARD}\n1,2,{CARD}"), None),
        ("a.csv", "", format!("id,pay\n1,\"{{\"\"pan\"\":{CARD}\""), Some("1,")),
        (
            "a.jsonl",
            "",
            format!(r#"{{"id":1,"n":"x","cardNo":{CARD},"pay":{{"pan":{CARD},"k":1}}}}"#),
            Some(r#"{"id":1,"n":"x","pay":{"k":1}}"#),
        ),
        (
            "a.jsonl",
            "",
            format!(r#"{{"id":1,"pay":"{{\"pan\":{CARD},\"x\":NaN}}","shop":{{"card_no":"{{a"}}}}"#),
            Some(r#"{"id":1,"pay":null,"shop":{"card_no":"{a"}}"#),
        ),
        ("a.jsonl", "", format!("{{\"id\":1}}\n[{CARD}]\n{{\"id\":2,\"card_no\":{CARD}"), None),
        (
            "a.jsonl",
            "",
            format!(r#"{{"id":null,"card_no":{{"last":3,"all":{CARD}}}}}"#),
            Some(r#"{"id":null,"card_no":{"last":3}}"#),
        ),
        ("a.jsonl", "envelope: debezium,", event(&format!(r#"{{"id":1,"n":"x","card_no":{CARD}}}"#)), None),
    ] {
        for on_bad_row in ["fail", "quarantine"] {
            let shop = Shop::new();
            let mapping = "names: snake_case, exclude: [card_no, pay.pan], rename: {card_no.last: last}";
            let source = format!("path: {name}, on_bad_row: {on_bad_row}, {options} {mapping}");
            pipeline(
                &shop,
                &source,
                "primary_key: id, columns: {id: int64, n: int64}, on_missing_column: fill_null",
                "upsert",
            );
            let ran =
                shop.write(name, &text).try_with(&["run", "t.yaml"], |run| run.env("RUST_LOG", "trace"));
            assert!(ran.code == 1 || ran.stderr.contains("bad row"), "{text}: {ran:?}");
            if let (0, Some(record)) = (ran.code, record) {
                let stored = shop
                    .try_with(&["query", "SELECT record FROM t__rejects", "--output", "json"], |command| {
                        command
                    });
                assert!(stored.stdout.contains(&serde_json::json!(record).to_string()), "{stored:?}");
            }
            let files = walkdir::WalkDir::new(shop.path(""))
                .into_iter()
                .flatten()
                .filter(|file| file.file_name() != name);
            let stored: Vec<u8> =
                files.flat_map(|file| std::fs::read(file.path()).unwrap_or_default()).collect();
            assert!(
                !format!("{ran:?}{}", String::from_utf8_lossy(&stored)).contains(CARD),
                "{text}: {ran:?}"
            );
        }
    }
}

#[test]
fn a_projects_exclude_holds_for_queries_too() {
    let shop = Shop::new();
    shop.write("mergeline.yaml", "defaults: {source: {exclude: card, encoding: gbk}}");
    pipeline(&shop, "sql: 'SELECT 1 AS id, 2 AS card'", "", "append");
    shop.ok("run t.yaml");
    assert_eq!(shop.rows("t"), "id;1");
}

#[test]
fn a_mapping_that_contradicts_itself_is_refused_before_any_run() {
    for (mapping, target, words) in [
        ("rename: {a: x, b: X}", "", "two columns would be named"),
        ("rename: {a: x}, add: {x: 1}", "", "two columns would be named"),
        ("rename: {a: x}, exclude: A", "", "already under `rename`"),
        ("add: {x: {meta: line}}", "", "{meta: file}"),
        ("add: {x: {meta: commit}}", "partition_by: x", "cannot partition"),
        ("formats: {x: epoch_milis}", "", "epoch_millis"),
        ("formats: {x: '%Y'}", "", "a month and a day"),
    ] {
        let shop = Shop::new();
        pipeline(&shop, &format!("path: t.csv, {mapping}"), target, "append");
        shop.attempt("validate t.yaml").exits(2, &["t.yaml:", words]);
    }
}

#[test]
fn each_warning_about_the_options_ends_when_it_is_followed() {
    let (changes, rows) = ("envelope: debezium", r#"{"id":1,"v":1}"#);
    let event = r#"{"op":"c","after":{"id":1,"v":1},"source":{"lsn":1}}"#;
    let ordered = "upsert, order_by: _position";
    for (line, says, [wrong, mended]) in [
        (
            rows,
            "`source.exclude`",
            [
                ["", "on_schema_change: ignore", "upsert"],
                ["exclude: v", "on_schema_change: ignore", "upsert"],
            ],
        ),
        (rows, "`exclude` names `w`", [["exclude: w", "", "upsert"], ["exclude: v", "", "upsert"]]),
        (rows, "`rename` names `w`", [["rename: {w: x}", "", "upsert"], ["rename: {v: x}", "", "upsert"]]),
        (
            rows,
            "`formats` names `w`",
            [["formats: {w: epoch_millis}", "", "upsert"], ["formats: {v: epoch_millis}", "", "upsert"]],
        ),
        (event, "`order_by: _position`", [[changes, "", "upsert"], [changes, "", ordered]]),
        (
            event,
            "`delete_column: _deleted`",
            [[changes, "", ordered], [changes, "", "upsert, delete_column: _deleted"]],
        ),
    ] {
        for ([source, target, strategy], warns) in [(wrong, true), (mended, false)] {
            let shop = Shop::new();
            pipeline(
                &shop,
                &format!("path: t.jsonl, {source}"),
                &format!("primary_key: id, {target}"),
                strategy,
            );
            let ran = shop.write("t.jsonl", line).ok("run t.yaml");
            assert_eq!(ran.stderr.contains(says), warns, "{ran:?}");
        }
    }
}

#[test]
fn the_warning_about_a_column_that_no_row_has_ends_when_it_is_followed() {
    for (target, strategy, warns, row) in [
        ("", "upsert", true, "1,"),
        ("on_missing_column: fill_null", "upsert", false, "1,"),
        ("", "upsert, partial_updates: true", false, "1,Ann"),
    ] {
        let shop = Shop::new();
        pipeline(&shop, "path: t.jsonl", &format!("primary_key: id, {target}"), strategy);
        shop.write("t.jsonl", r#"{"id":1,"name":"Ann"}"#).ok("run t.yaml");
        let ran = shop.write("t.jsonl", r#"{"id":1}"#).ok("run t.yaml");
        assert_eq!(
            (ran.stderr.contains("no row of the batch has `name`"), shop.rows("t")),
            (warns, format!("id,name;{row}"))
        );
    }
}

#[test]
fn a_tests_own_rows_are_mapped_but_have_none_of_the_files_framing() {
    let shop = Shop::new();
    let source = "path: t.csv, header: [a, b], skip_footer: 1, rename: {a: id}, formats: {b: epoch_seconds}";
    pipeline(&shop, source, "primary_key: id", "upsert");
    let batches = r#"[{rows: "a,b\n1,0\n"}, {rows: [{a: 2, b: 86400}]}]"#;
    shop.write(
        "t.test.yaml",
        format!(r#"tests: [{{name: x, batches: {batches}, expect: "id,b\n1,0\n2,1970-01-02\n"}}]"#),
    );
    shop.ok("test t.yaml");

    pipeline(&shop, "path: t.jsonl, envelope: debezium", "primary_key: id", "upsert");
    let batches = "[{rows: [{op: c, after: {id: 1}, source: {lsn: 1}}]}]";
    shop.write("t.test.yaml", format!("tests: [{{name: x, batches: {batches}, expect: [{{id: 1}}]}}]"));
    shop.ok("test t.yaml");
}
