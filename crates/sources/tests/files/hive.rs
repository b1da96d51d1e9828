//! Folders that stand for columns.

use serde_json::json;

use crate::support::{Sample, file};

fn lake(name: &str, content: &str) -> Sample {
    file(name, content).options(json!({"path": "**/*", "hive_partitioning": true}))
}

#[test]
fn folders_are_typed_as_fields_are() {
    let sample = lake("n=1/at=2025-03-01 10%3A00%3A00/k%3D=100%/a.jsonl", r#"{"id":1}"#);
    let loaded = sample.and("n=2/at=/k%3D=a+b/a.csv", "id\n2\n").load();
    assert_eq!(loaded.types(), "id int64, n int64, at timestamp, k= string");
    assert_eq!(loaded.rows(), ["1|1|2025-03-01T10:00:00Z|100%", "2|2|NULL|a+b"]);
}

#[test]
fn a_folder_must_fit_its_column_and_agree_with_its_files() {
    assert_eq!(lake("n=1/a.csv", "id,n\n7,1\n").rows(), ["7|1"]);
    lake("n=1/a.csv", "id,n\n7,2\n").is_refused(&["a.csv:2", "differs"]);
    assert_eq!(lake("n=1/a.csv", "id,n\n7,2\n").follow_hint().rows(), ["7|2"]);
    lake("n=x/a.csv", "id\n7\n").typed("n int64").is_refused(&["the folder of", "`x`"]);
    lake("n=1/N=2/a.csv", "id\n7\n").is_refused(&["two of the file's folders"]);
}

#[test]
fn folders_that_are_not_read_name_the_option() {
    for (name, content) in [("n=1/a.csv", "id\n7\n"), ("n=1/a.jsonl", r#"{"id":7}"#)] {
        let unread = || file(name, content).option("path", "*/*");
        assert_eq!(unread().follow_hint().rows(), ["7|1"]);
        assert_eq!(unread().keyed("n").follow_hint().rows(), ["7|1"]);
        assert_eq!(unread().option("hive_partitioning", false).load().warnings, [""; 0]);
    }
    assert_eq!(file("n=1/a.csv", "n\n1\n").option("path", "*/*").load().warnings, [""; 0]);
}

#[test]
fn markers_are_skipped_and_other_names_with_an_underscore_are_not() {
    let mut sample = lake("_started_orders.csv", "id\n1\n");
    for marker in [
        "_SUCCESS",
        "_common_metadata",
        "_committed_42",
        "_spark_metadata/0",
        "_temporary/0/b.csv",
        "n=1_$folder$",
        "~$a.xlsx",
    ] {
        sample = sample.and(marker, "id\n2\n");
    }
    assert_eq!(mergeline_core::source::Source::names(&sample.open()).len(), 1);
}
