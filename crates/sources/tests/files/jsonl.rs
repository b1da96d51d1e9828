//! JSON Lines.

use mergeline_core::source::Record;

use crate::support::{file, jsonl};

#[test]
fn keys_match_by_name_and_absent_ones_are_null() {
    let loaded = jsonl("{\"id\":1,\"v\":\"a\\n\\u00e9\"}\r\n \r\n{\" V\":\"\", \"I\\u0044\": 2 }\r\n{}")
        .typed("w bool")
        .load();
    assert_eq!(loaded.rows(), ["NULL|1|a\né", "NULL|2|", "NULL|NULL|NULL"]);
    assert_eq!(loaded.absent, [""; 0]);
    assert_eq!(loaded.records[2], Record::new(4, "{}"));
}

#[test]
fn numbers_keep_every_digit() {
    let sample = jsonl(r#"{"id":9007199254740993,"n":12345678901234567.123456789,"q":"42","s":1.50}"#);
    let sample = sample.option("decimal_separator", ",").typed("id int64, n numeric, q int64, s string");
    assert_eq!(sample.rows(), ["9007199254740993|12345678901234567.123456789|42|1.50"]);
}

#[test]
fn a_line_that_does_not_fit_is_a_bad_row() {
    for (line, words) in [
        (r#"{"id":2"#, "not valid JSON"),
        (r#"{"id":2} {"id":3}"#, "trailing characters"),
        (r#"{"id":NaN}"#, "put it in quotes"),
        ("[2]", "not a JSON object"),
        (r#"{"id":2,"ID":3}"#, "twice"),
        (r#"{"":2}"#, "empty"),
        (r#"{"id":""}"#, "looks like string"),
        (r#"{"s":{}}"#, "looks like json"),
        (r#"{"s":"\ud800"}"#, "surrogate"),
        (r#"{"b":1234}"#, "base64"),
        (r#"{"o":{"a":1,"b":2}}"#, "unknown field `b`"),
    ] {
        let sample =
            jsonl(format!("{{\"id\":1}}\n{line}\n")).typed("id int64, s string, b bytes, o struct<a int64>");
        sample.has_bad_row(2, &[words]);
        assert_eq!(sample.load().rows(), ["1|NULL|NULL|NULL"]);
    }
}

#[test]
fn other_formats_are_refused() {
    file("in.json", "[\n  {\"id\": 1}\n]").is_refused(&["not JSON Lines"]);
    jsonl("id,v\n1,a\n").is_refused(&["in.jsonl:1", "not valid JSON"]);
}

#[test]
fn an_empty_file_has_no_rows() {
    assert_eq!(jsonl("").typed("id int64").rows(), [""; 0]);
}

#[test]
fn the_format_option_beats_the_extension() {
    assert_eq!(file("in.csv", "{\"id\":1}").option("format", "jsonl").rows(), ["1"]);
}
