//! What is said about a value that does not fit.

use crate::support::csv;

#[test]
fn the_reason_names_the_column_its_type_the_value_and_the_cause() {
    for (ty, value, cause) in [
        ("int64", "1.5", "looks like numeric"),
        ("int64", "2025-03-01", "looks like date"),
        ("int64", "9223372036854775808", "out of its range"),
        ("int64", "NA", "null_if"),
        ("numeric", "0.1234567891", "9 after it"),
        ("float64", "9007199254740993", "would lose digits"),
        ("bool", "2", "looks like int64"),
        ("date", "2025-02-30", "not a valid date"),
        ("date", "2025-03-01 09:00:00", "looks like timestamp"),
        ("date", "1-Mar-25", "first_year"),
        ("datetime", "2025-03-01T09:00:00Z", "looks like timestamp"),
        ("timestamp", "2025-03-01T09:00:00.0000001Z", "microseconds"),
        ("bytes", "!", "base64"),
        ("json", "{", "not JSON"),
        ("array<int64>", "[1.5]", "another type"),
        ("array<int64>", "1", "looks like int64"),
    ] {
        csv(format!("v\n{value}\n")).typed(&format!("v {ty}")).has_bad_row(2, &["`v`", ty, value, cause]);
    }
}

#[test]
fn a_wall_time_that_is_no_instant_says_so() {
    for wall in ["2025-03-09 02:30", "2025-11-02 01:30"] {
        let sample = csv(format!("at\n{wall}\n")).option("timezone", "America/New_York");
        sample.has_bad_row(2, &["America/New_York", "skip or show twice"]);
    }
}

#[test]
fn a_declared_notation_is_strict() {
    csv("n\n1.234\n").option("decimal_separator", ",").has_bad_row(2, &["decimal comma"]);
    for day in ["01/13/2025", "01/02/25", "01/02/20255"] {
        csv(format!("d\n{day}\n"))
            .option("date_format", "%d/%m/%Y")
            .typed("d date")
            .has_bad_row(2, &["not match"]);
    }
}

#[test]
fn other_spellings_of_the_same_value_fit() {
    let sample = csv("n,d,b\n12.0,2025-03-01 00:00:00,1\n 7 , ,No\n").typed("n int64, d date, b bool");
    assert_eq!(sample.rows(), ["12|2025-03-01|true", "7|NULL|false"]);
}
