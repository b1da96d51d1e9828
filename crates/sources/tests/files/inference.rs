//! The types of columns that nobody declared.

use mergeline_core::{data::ColumnType, source::Source};

use crate::support::{csv, file, jsonl};

#[test]
fn csv_columns_get_the_narrowest_type_that_loses_nothing() {
    for (values, ty) in [
        ("0 1", "int64"),
        ("-9223372036854775808 9007199254740993", "int64"),
        ("1 9223372036854775808", "string"),
        ("7 007", "string"),
        ("+81312345678", "string"),
        ("00.5", "string"),
        ("1 12.50 -0.123456789", "numeric"),
        ("9007199254740993 0.5", "numeric"),
        ("1 1e3", "float64"),
        ("0.5 0.30000000000000004 9007199254740992 NaN -inf", "float64"),
        ("9007199254740993 1e3", "string"),
        ("12345678901234567.123456789 1e3", "string"),
        ("1e999", "string"),
        ("true FALSE", "bool"),
        ("true 1", "string"),
        ("yes no", "string"),
        ("2025-03-01 2025/3/2", "date"),
        ("2025-03-01 2025-03-01T12:00:00 2025-03-01T12:00:00+09", "timestamp"),
        ("2025-03-01T12:00:00.000000001Z", "string"),
        ("2025-03-01 2025-02-30", "string"),
        ("09:30:00 23:59:59.999999", "time"),
        ("1.2.10 192.168.100.200", "string"),
        ("", "string"),
    ] {
        let loaded = csv(format!("v\n{}\n", values.replace(' ', "\n"))).load();
        assert_eq!((loaded.types(), loaded.bad), (format!("v {ty}"), vec![]), "{values}");
    }
}

#[test]
fn the_last_row_of_the_last_file_counts() {
    let sample =
        file("a.csv", format!("n,v\n{}1.5,1\n", "1,1\n".repeat(70_000))).and("b.jsonl", r#"{"V":"x"}"#);
    let found = sample.open().survey(&sample.request).unwrap();
    assert_eq!(found[0].ty, Some(ColumnType::Numeric));
    assert_eq!((&found[1].ty, &found[1].before_text), (&Some(ColumnType::String), &Some(ColumnType::Int64)));
}

#[test]
fn a_column_is_mostly_text_if_most_of_its_values_are_plainly_so() {
    let codes = format!("v\n{}{}", "1001\n".repeat(40_000), "A7\n".repeat(40_001));
    for (sample, is_mostly_text) in [
        (csv(codes), true),
        (csv("v\n1001\n1002\nA7\nB8\n"), false),
        (csv("v\n5\nNA\nNA\nnull\n"), false),
        (file("a.csv", "v\n1\n").and("b.jsonl", "{\"v\":\"a\"}\n{\"v\":\"b\"}\n"), true),
        (jsonl("{\"v\":1}\n{\"v\":\"2\"}\n{\"v\":\"3\"}\n"), false),
    ] {
        let found = sample.open().survey(&sample.request).unwrap().remove(0);
        assert_eq!((found.before_text, found.is_mostly_text), (Some(ColumnType::Int64), is_mostly_text));
    }
}

#[test]
fn known_and_empty_columns_are_not_inferred() {
    let sample = csv("id,v\n1,\n").typed("ID string");
    let found = sample.open().survey(&sample.request).unwrap();
    assert_eq!(
        found.iter().map(|c| (c.name.as_str(), c.ty.clone())).collect::<Vec<_>>(),
        [("id", None), ("v", None)]
    );
}

#[test]
fn a_survey_of_known_columns_reads_only_the_header() {
    let sample = csv("id\n\"never closed").typed("id int64");
    assert_eq!(sample.open().survey(&sample.request).unwrap().len(), 1);
}

#[test]
fn an_undeclared_notation_is_reported_rather_than_taken_for_text() {
    csv("d\n01/02/2025\n").has_bad_row(2, &["01/02/2025", "date_format", "`string`"]);
    csv("d\n1.2.2025 9:30\n").has_bad_row(2, &["timestamp", "date_format"]);
    csv("id;n\n1;7\n2;12,50\n").has_bad_row(3, &["12,50", "decimal_separator"]);
    csv("n\n\"1,234.50\"\n").has_bad_row(2, &["thousands"]);
    jsonl(r#"{"d":"13/02/25"}"#).has_bad_row(1, &["date_format"]);
}

#[test]
fn json_values_get_a_shape() {
    for (values, ty) in [
        (r#"1 null 2.5"#, "numeric"),
        (r#""1" "2""#, "string"),
        (r#""true""#, "string"),
        (r#"1 "a" true"#, "string"),
        (r#""2025-03-01""#, "date"),
        (r#""2025-03-01" "2025-03-01T12:00:00Z""#, "timestamp"),
        (r#"[] [1,null]"#, "array<int64>"),
        (r#"[]"#, "array<string>"),
        (r#"{"a":1} {"b":[{"c":"2025-03-01"}],"A":1.5}"#, "struct<a numeric, b array<struct<c date>>>"),
        (r#"{"a":1} {"a":[]}"#, "struct<a json>"),
        (r#"{"d":"01/02/2025"}"#, "struct<d string>"),
        (r#"[[1]]"#, "json"),
        (r#"[1,{}]"#, "json"),
        (r#"{}"#, "json"),
        (r#"{"a":1,"A":2}"#, "json"),
        (r#""a" [1] {"a":1}"#, "json"),
    ] {
        let lines: String = values.split(' ').map(|value| format!("{{\"v\":{value}}}\n")).collect();
        let loaded = jsonl(lines).load();
        assert_eq!((loaded.types(), loaded.bad), (format!("v {ty}"), vec![]), "{values}");
    }
}
