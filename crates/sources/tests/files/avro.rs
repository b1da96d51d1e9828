//! Avro container files.

use apache_avro::{Codec, DeflateSettings, Schema, Writer, ZstandardSettings, types::Value};
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value as Json, json};

use crate::{
    properties::{seeded, survives},
    support::{csv, file},
};

/// A file whose records have the one field `v`, with a block for each.
fn avro(ty: &Json, values: Vec<Value>, codec: Codec) -> Vec<u8> {
    let schema =
        Schema::parse(json!({"type": "record", "name": "row", "fields": [{"name": "v", "type": ty}]}))
            .unwrap();
    let mut writer =
        Writer::builder().schema(&schema).writer(Vec::new()).codec(codec).marker([7; 16]).build().unwrap();
    for value in values {
        writer.append_value(Value::Record(vec![("v".into(), value)])).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn longs(values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    avro(&json!("long"), values.into_iter().map(Value::Long).collect(), Codec::Null)
}

#[test]
fn each_avro_type_has_a_column_type() {
    let logical = |ty: &str, name: &str| json!({"type": ty, "logicalType": name});
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 18});
    let node =
        json!({"type": "record", "name": "node", "fields": [{"name": "next", "type": ["null", "node"]}]});
    let last = Value::Record(vec![("next".into(), Value::Union(0, Box::new(Value::Null)))]);
    let map = Value::Map([("b".into(), Value::Int(1)), ("a\n".into(), Value::Int(2))].into());
    for (schema, value, ty, read) in [
        (json!("float"), Value::Float(0.1), "float64", "0.1"),
        (json!("double"), Value::Double(f64::NAN), "float64", "NaN"),
        (json!("string"), Value::String("2025-03-01".into()), "string", "2025-03-01"),
        (json!("bytes"), Value::Bytes(vec![0, 255]), "bytes", "AP8="),
        (json!(["null", "long"]), Value::Union(0, Box::new(Value::Null)), "int64", "NULL"),
        (json!(["long", "string"]), Value::Union(0, Box::new(Value::Long(7))), "string", "7"),
        (
            json!({"type": "enum", "name": "size", "symbols": ["S"]}),
            Value::Enum(0, "S".into()),
            "string",
            "S",
        ),
        (
            decimal,
            Value::Decimal(apache_avro::Decimal::new([0xff]).unwrap()),
            "numeric(38,18)",
            "-0.000000000000000001",
        ),
        (logical("int", "date"), Value::Date(-1), "date", "1969-12-31"),
        (logical("int", "time-millis"), Value::TimeMillis(1), "time", "00:00:00.001"),
        (
            logical("long", "timestamp-micros"),
            Value::TimestampMicros(1),
            "timestamp",
            "1970-01-01T00:00:00.000001Z",
        ),
        (
            logical("long", "local-timestamp-millis"),
            Value::LocalTimestampMillis(0),
            "timestamp",
            "1969-12-31T15:00:00Z",
        ),
        (json!({"type": "array", "items": "int"}), Value::Array(vec![Value::Int(1)]), "array<int64>", "[1]"),
        (json!({"type": "map", "values": "int"}), map, "json", r#"{"a\n":2,"b":1}"#),
        (node, last, "struct<next json>", r#"{"next":null}"#),
    ] {
        let loaded =
            file("in.avro", avro(&schema, vec![value], Codec::Null)).option("timezone", "Asia/Tokyo").load();
        assert_eq!((loaded.types(), loaded.rows()), (format!("v {ty}"), vec![read.into()]));
    }
}

#[test]
fn text_is_parsed_for_a_column_of_documents_and_bytes_are_decoded_for_one_of_text() {
    let one = |ty: Json, value, columns| file("in.avro", avro(&ty, vec![value], Codec::Null)).typed(columns);
    let text = |text: &str| Value::Union(1, Box::new(Value::String(text.into())));
    let nullable = || json!(["null", "string"]);
    assert_eq!(one(nullable(), text("{\"a\":\n1}"), "v json").rows(), ["{\"a\":\n1}"]);
    assert_eq!(one(nullable(), text("[1, 2]"), "v array<int64>").rows(), ["[1,2]"]);
    assert_eq!(one(nullable(), Value::Union(0, Box::new(Value::Null)), "v json").rows(), ["NULL"]);
    one(nullable(), text("{"), "v json").has_bad_row(1, &["`v` is json"]);
    assert_eq!(one(json!(["long", "string"]), text("7"), "v json").rows(), ["\"7\""]);
    assert_eq!(one(json!("bytes"), Value::Bytes("東京".into()), "v string").rows(), ["東京"]);
    one(json!("bytes"), Value::Bytes(vec![255]), "v string").has_bad_row(1, &["not UTF-8"]);
}

#[test]
fn the_usual_codecs_are_read_and_a_missing_column_is_told() {
    for codec in [
        Codec::Deflate(DeflateSettings::default()),
        Codec::Snappy,
        Codec::Zstandard(ZstandardSettings::default()),
    ] {
        let loaded =
            file("in.avro", avro(&json!("long"), vec![Value::Long(1)], codec)).typed("w bool").load();
        assert_eq!((loaded.rows(), loaded.absent), (vec!["NULL|1".into()], vec!["w".into()]));
    }
    assert_eq!(csv(longs([1])).follow_hint().rows(), ["1"]);
}

#[test]
fn no_row_is_lost_to_an_empty_block_or_a_cut() {
    let (first, both) = (longs([1]), longs([1, 2]));
    let with_empty_block = [&first[..], &[0, 0], &[7; 16], &both[first.len()..]].concat();
    assert_eq!(file("in.avro", with_empty_block).rows(), ["1", "2"]);
    for length in first.len() + 1..both.len() {
        file("in.avro", &both[..length]).is_refused(&["cut short"]);
    }
    file("in.avro", [&first[..], &[0x80]].concat()).is_refused(&["cut short"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn texts_come_back_unchanged(texts in vec(any::<String>(), 0..4)) {
        let values = texts.iter().cloned().map(Value::String).collect();
        prop_assert_eq!(file("in.avro", avro(&json!("string"), values, Codec::Snappy)).rows(), texts);
    }

    #[test]
    fn damaged_files_never_panic(values in vec(any::<i64>(), 1..4), changes in vec((any::<Index>(), any::<u8>()), 1..4)) {
        let mut bytes = longs(values);
        for (place, byte) in &changes {
            *place.get_mut(&mut bytes) = *byte;
        }
        survives(file("in.avro", bytes));
    }
}
