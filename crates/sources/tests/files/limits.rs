//! Each limit, from both sides.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int8Array, RecordBatch, StringArray, StructArray};
use mergeline_core::{
    data::{Column, ColumnType},
    source::Source,
};

use crate::support::{Sample, csv, file, jsonl, parquet, parquet_bytes, zstd};

const MIB: usize = 1 << 20;

/// The rows in all, and the bytes of the largest chunk.
fn measure(sample: &Sample) -> (usize, usize) {
    let (mut rows, mut largest) = (0, 0);
    let read = sample.open().read(&sample.request, &mut |chunk| {
        rows += chunk.rows.num_rows();
        largest = largest.max(chunk.rows.get_array_memory_size());
        Ok(())
    });
    read.map(|()| (rows, largest)).unwrap()
}

#[test]
fn an_endless_record_is_refused_long_before_its_end() {
    fn after(start: &str, filler: &str) -> Vec<u8> {
        [zstd(start), zstd(filler.repeat(MIB)).repeat(10_000)].concat()
    }
    csv(after("id\n1\n", "x")).is_refused(&["in.csv:3", "32 MiB"]);
    csv(after("id\n1\n\"", "x\n")).is_refused(&["in.csv:3", "32 MiB", "quote"]);
    csv(after("", "x")).is_refused(&["header", "1 MiB"]);
    jsonl(after("{}\n", " ")).is_refused(&["in.jsonl:2", "32 MiB"]);
}

#[test]
fn a_record_may_have_32_mib() {
    fn with_record(length: usize) -> Sample {
        csv(format!("v\na\n{}\r\nb\n", "x".repeat(length))).typed("v string")
    }
    assert_eq!(measure(&with_record(32 * MIB)).0, 3);
    with_record(32 * MIB + 1).is_refused(&["in.csv:3", "32 MiB"]);
    parquet(StringArray::from(vec!["x".repeat(33 * MIB)])).is_refused(&["32 MiB"]);
}

#[test]
fn a_batch_may_have_ten_thousand_columns() {
    fn names(count: usize) -> impl Iterator<Item = String> {
        (0..count).map(|at| format!("c{at}"))
    }
    fn header(count: usize) -> String {
        names(count).collect::<Vec<_>>().join(",")
    }
    fn keys(count: usize, between: &str) -> String {
        names(count).map(|name| format!("\"{name}\":1")).collect::<Vec<_>>().join(between)
    }
    assert_eq!(
        csv(format!("{}\n{}", header(10_000), ["1"; 10_000].join(","))).load().values[0].len(),
        10_000
    );
    assert_eq!(jsonl(format!("{{{}}}", keys(10_000, ","))).load().values[0].len(), 10_000);
    csv(header(10_001)).is_refused(&["limit of 10000"]);
    csv(format!("id{}v", ",".repeat(30_000))).is_refused(&["limit of 10000"]);
    file("a.csv", header(10_000)).and("b.csv", "other").is_refused(&["b.csv", "limit of 10000"]);
    jsonl(format!("{{{}}}", keys(10_001, "}\n{"))).is_refused(&["limit of 10000"]);
    let empty = Arc::new(Int8Array::new_null(0)) as ArrayRef;
    let batch = RecordBatch::try_from_iter(names(10_001).map(|name| (name, empty.clone()))).unwrap();
    file("in.parquet", parquet_bytes(&batch)).is_refused(&["limit of 10000"]);
}

#[test]
fn deep_or_wide_objects_become_json_and_then_bad_rows() {
    fn nested(depth: usize) -> Sample {
        jsonl(format!("{{\"v\":{}1{}}}", "{\"a\":".repeat(depth), "}".repeat(depth)))
    }
    assert!(nested(15).load().types().contains("<a int64>"));
    assert!(nested(16).load().types().contains("<a json>"));
    assert_eq!(nested(16).rows().len(), 1);
    assert_eq!(nested(500).typed("v json").rows().len(), 1);
    nested(501).typed("v json").has_bad_row(1, &["limit of 500"]);
    nested(100_000).has_bad_row(1, &["limit of 500"]);
    let lines: String = (0..1_001).map(|key| format!("{{\"v\":{{\"{key}\":1}}}}\n")).collect();
    assert_eq!(jsonl(lines).load().types(), "v json");
}

#[test]
fn a_nested_value_may_have_a_million_items_and_fields() {
    fn with_items(count: usize) -> Sample {
        let fields: Vec<_> = (1..1_000).map(|at| format!("f{at} bool")).collect();
        jsonl(format!("{{\"v\":[{}]}}", vec!["null"; count].join(",")))
            .typed(&format!("v array<struct<{}>>", fields.join(",")))
    }
    assert_eq!(measure(&with_items(1_000)).0, 1);
    with_items(1_001).has_bad_row(1, &["limit of 1000000"]);
}

#[test]
fn a_parquet_schema_may_have_a_hundred_levels() {
    fn nested(levels: usize) -> Sample {
        let leaf = Arc::new(Int8Array::from(vec![1])) as ArrayRef;
        parquet(
            (1..levels).fold(leaf, |child, _| Arc::new(StructArray::try_from(vec![("a", child)]).unwrap())),
        )
    }
    // Only the writer needs the room.
    let write = std::thread::Builder::new().stack_size(64 * MIB).spawn(move || [100, 101].map(nested));
    let [deepest, too_deep] = write.unwrap().join().unwrap();
    assert_eq!(deepest.typed("v json").rows()[0].matches('{').count(), 99);
    too_deep.is_refused(&["limit of 100"]);
}

#[test]
fn a_parquet_schema_that_would_overflow_the_stack_is_refused() {
    // No writer survives such a schema, so this is its Thrift: a list of 2^14 groups with one child each.
    let groups = b"\x35\x02\x18\x01a\x15\x02\x00".repeat(1 << 14);
    let footer = [&b"\x15\x02\x19\xfc\x80\x80\x01"[..], &groups].concat();
    let bytes = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    file("in.parquet", bytes).is_refused(&["limit of 100"]);
}

#[test]
fn chunks_stay_small_when_the_table_is_much_wider_than_the_file() {
    let wide: Vec<_> = (0..1_000).map(|at| Column::new(format!("c{at}"), ColumnType::Numeric)).collect();
    for mut sample in [
        csv(format!("c0\n{}", "1\n".repeat(2_000))),
        jsonl("{}\n".repeat(2_000)),
        parquet(Int8Array::from(vec![1; 2_000])),
    ] {
        sample.request.columns.clone_from(&wide);
        let (rows, largest) = measure(&sample);
        assert!(rows == 2_000 && largest < 10 * MIB, "{rows} rows, {largest} bytes");
    }
}

#[test]
fn chunks_stay_small_when_a_dictionary_expands() {
    let value = Arc::new(StringArray::from(vec!["x".repeat(100_000)]));
    let (rows, largest) =
        measure(&parquet(DictionaryArray::new(Int8Array::from(vec![0; 400]), value)).typed("v string"));
    assert!(rows == 400 && largest < 10 * MIB, "{rows} rows, {largest} bytes");
}
