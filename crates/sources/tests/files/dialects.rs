//! CSV as other systems write it. Each hint about a dialect is followed here.

use serde_json::json;

use crate::support::{assert_says, csv, file};

#[test]
fn each_dialect_gives_the_same_rows() {
    for (options, text) in [
        (json!({"header": ["id", "v"]}), "1;a,b\r\n2;c\r\n"),
        (json!({"header": ["id", "v"], "skip_lines": 1}), "No,No\n1,\"a,b\"\n2,c"),
        (json!({"quote": "'"}), "'id','v'\n1,'a,b'\n2,c\n"),
        (json!({"escape": "backslash", "header": ["id", "v"]}), "1,a\\,b\n2,c\n\\.\n"),
        (json!({"comment": "--"}), "-- \"id,v\nid,v\n-- it's \"odd\n1,\"a,b\"\n2,c\n--"),
        (json!({"skip_footer": 1}), "id,v\r\n1,\"a,b\"\r\n2,c\r\n\r\n(2 \"rows)\r\n\r\n,\r\n"),
        (json!({"skip_footer": 2}), "id,v\r1,\"a,b\"\r2,c\r\rTotal"),
        (json!({}), "id, v\n1,   \"a,b\"\n2, c\n"),
        (json!({"delimiter": ", "}), "id,v\n1, \"a,b\"\n2, c\n"),
    ] {
        let loaded = csv(text).keyed("id").options(options).load();
        assert_eq!(
            (loaded.rows(), loaded.bad, loaded.warnings),
            (vec!["1|a,b".into(), "2|c".into()], vec![], vec![]),
            "{text:?}"
        );
    }
}

#[test]
fn a_space_is_text_unless_the_dialect_has_it() {
    assert_eq!(csv("id,v\n1, a\n").rows(), ["1| a"]);
    assert_eq!(csv("id, v\n1,a\n2, b\n").rows(), ["1|a", "2| b"]);
    assert_eq!(csv("id, v\n1, a\n").option("delimiter", ",").rows(), ["1| a"]);

    let mut stored = csv("n, id\n1, a\n").typed("n int64, id string");
    (stored.request.stored, stored.request.key) = (vec!["id".into()], vec!["id".into()]);
    assert_says(&stored.load().warnings[0], &["stored keys"]);
    assert_eq!(stored.follow_hint().load().warnings, [""; 0]);
}

#[test]
fn backslashes_spell_special_characters_and_null() {
    let text = "id\tv\n1\t\\N\n2\t\\\\N\n3\ta\\\tb\\\nc\\0\n4\t\n5\t\"C:\\dir\n";
    let sample = file("in.tsv", text).options(json!({"escape": "backslash", "quote": "none", "null_if": []}));
    assert_eq!(sample.rows(), ["1|NULL", "2|\\N", "3|a\tb\nc\0", "4|", "5|\"C:\\dir"]);
    assert_eq!(sample.load().records[3].line, 6);
}

#[test]
fn a_dump_keeps_its_lone_returns_and_its_rows_of_empty_text() {
    let dump = |text: &str| {
        file("in.tsv", text).options(json!({"escape": "backslash", "quote": "none", "null_if": []}))
    };
    assert_eq!(dump("v\tw\n\ra\tb\rc\r\n\t\n\n").rows(), ["\ra|b\rc", "|"]);
    assert_eq!(dump("v\tw\ra\tb\r").rows(), ["a|b"]);
    assert_eq!(dump("v\r\na\r\n\r\n\\N\r\n").rows(), ["a", "", "NULL"]);
    assert_eq!(dump("\na\n").option("header", ["v"]).rows(), ["", "a"]);
}

#[test]
fn sparks_backslashes_are_text_outside_quotes() {
    let text = [r"id,v", r"1,C:\new\", r#"2,"\"a\",\\b\n""#, r"3,\N"].join("\n");
    assert_eq!(
        csv(text).option("escape", "backslash_in_quotes").rows(),
        [r"1|C:\new\", r#"2|"a",\b\n"#, r"3|\N"]
    );
}

#[test]
fn a_count_in_a_time_column_is_from_midnight() {
    let times = |count: &str| {
        csv(format!("v\n{count}\n")).option("formats", json!({"v": "epoch_micros"})).typed("v time")
    };
    assert_eq!(times("3723000000").rows(), ["01:02:03"]);
    for count in ["-1", "90000000000", &"9".repeat(30)] {
        times(count).has_bad_row(2, &[count]);
    }
}

#[test]
fn quotes_can_keep_text_from_being_null() {
    let options = json!({"allow_quoted_nulls": false, "null_if": ["", "NA"]});
    let sample = csv("v,n\n\"\",\"\"\n\"NA\",1\nNA,2\n,3\n").options(options).typed("v string, n int64");
    assert_eq!(sample.rows(), ["|NULL", "NA|1", "NULL|2", "NULL|3"]);
}

#[test]
fn arrays_and_bytes_may_be_as_postgresql_writes_them() {
    for (ty, written, read) in [
        ("array<string>", r#"{a, "b,\"c\"\\" ,NULL,"NULL",""}"#, r#"["a","b,\"c\"\\",null,"NULL",""]"#),
        ("array<int64>", "{}", "[]"),
        ("array<timestamp>", r#"{"2025-03-01 10:00:00+09"}"#, r#"["2025-03-01T01:00:00Z"]"#),
        ("array<bytes>", r#"{"\\x00ff"}"#, r#"["AP8="]"#),
        ("bytes", r"\xDEADbeef", "3q2+7w=="),
    ] {
        let sample =
            file("in.tsv", format!("v\n{written}\n")).options(json!({"quote": "none", "delimiter": "\t"}));
        assert_eq!(sample.typed(&format!("v {ty}")).rows(), [read]);
    }
    for (ty, written) in [
        ("array<int64>", "{{1},{2}}"),
        ("array<int64>", "{1,}"),
        ("array<int64>", "{1.5}"),
        ("bytes", r"\xabc"),
    ] {
        csv(format!("v\n{written}\n"))
            .option("delimiter", ";")
            .typed(&format!("v {ty}"))
            .has_bad_row(2, &[written]);
    }
}

#[test]
fn each_hint_about_the_dialect_works() {
    for (text, rows) in [
        ("id,v\n1,\"a\n2,b\n", &["1|\"a", "2|b"][..]),
        ("id,v\n1,\"5\" disk\n", &["1|\"5\" disk"]),
        ("id,v\n1,\"a\n2,b\"\n", &["1|\"a", "2|b\""]),
        ("id,v\n1,\"a \\\"b\\\"\"\n", &["1|a \"b\""]),
        ("id,v\n1,a\\,b\n", &["1|a,b"]),
        ("id,v\n# note\n1,a\n", &["1|a"]),
        ("id,v\n1,a\n1 row\n", &["1|a"]),
        ("id,v\r\n1,a\r\n\r\n(1 row affected)\r\n\r\nCompletion time: 9\r\n\r\n", &["1|a"]),
        ("id,v,w\n1f,\"a,b\nf1,c,d\ne2,e\",f\n", &["1f|\"a|b", "f1|c|d", "e2|e\"|f"]),
        ("id,v\n1, \"a, b\"\n", &["1|a, b"]),
    ] {
        assert_eq!(csv(text).keyed("id").follow_hint().rows(), rows, "{text:?}");
    }
    assert_eq!(csv("1,2;5\n").option("header", ["id", "v"]).follow_hint().rows(), ["1|2;5"]);
    assert_eq!(csv("ID,v\n1,a\n").option("header", ["id", "v"]).follow_hint().rows(), ["1|a"]);
}

#[test]
fn a_file_with_no_header_is_pointed_out() {
    csv("1,a\n2,b\n").keyed("id").is_refused(&["`source.header`"]);
    assert_says(&csv("1,a\n2,b\n").load().warnings[0], &["`1`", "`source.header`"]);
    assert_eq!(csv("").option("header", ["id"]).rows(), [""; 0]);
}

#[test]
fn text_of_several_lines_is_not_taken_for_swallowed_records() {
    assert_eq!(csv("id,v\n1,\"Dear Ann\nthanks, and bye\"\n2,\"a\nb\"\n").load().warnings, [""; 0]);
    let alike = || csv("id,v\n1,\"a\n2,b\"\n");
    assert_says(&alike().load().warnings[0], &["`source.quote: '\"'`"]);
    assert_eq!(alike().option("quote", "\"").load().warnings, [""; 0]);
}

#[test]
fn a_long_file_keeps_its_rows_and_loses_only_its_footer() {
    let rows: String = (0..70_000).map(|id| format!("{id},'a\\'\r\n{id}'\r\n#'\r\n")).collect();
    let options = json!({"quote": "'", "escape": "backslash", "comment": "#", "skip_footer": 2});
    let loaded = csv(format!("id,v\r\n{rows}70000,x\r\nend")).options(options).keyed("id").load();
    assert!(loaded.chunks > 2 && loaded.bad.is_empty());
    assert!(loaded.rows().into_iter().eq((0..70_000).map(|id| format!("{id}|a'\r\n{id}"))));
}
