//! Typed rows come back unchanged from every format, and no bytes cause a panic.

use mergeline_core::{
    ErrorKind,
    data::{Column, ColumnType, Row, Value, record_batch, text},
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use serde_json::json;

use crate::support::{Sample, columns, file, gzip, parquet_bytes};

const COLUMNS: &str = "id int64, s string, x float64, n numeric, fine numeric(38,18), b bool, d date, t time, w datetime, \
    at timestamp, raw bytes, doc json, list array<numeric>, nested struct<s string, at array<timestamp>, x float64>";
const CSV_NULL: &str = "\\N";

/// Any number from `least` to `most`, and often one of those two.
fn between(least: impl Into<i128>, most: impl Into<i128>) -> impl Strategy<Value = i128> {
    let (least, most) = (least.into(), most.into());
    prop_oneof![Just(least), Just(most), least..=most]
}

fn instants() -> impl Strategy<Value = i128> {
    between(*text::INSTANTS.start(), *text::INSTANTS.end())
}

fn value(ty: &ColumnType) -> BoxedStrategy<Value> {
    let present = match ty {
        ColumnType::String => "[a\",;\t\r\n \\\\茶🍵\u{fffd}\u{0}]{0,6}".prop_map(Value::String).boxed(),
        ColumnType::Int64 => between(i64::MIN, i64::MAX).prop_map(|n| Value::Int64(n as i64)).boxed(),
        ColumnType::Float64 => {
            prop_oneof![any::<f64>(), select(&[f64::NAN, f64::NEG_INFINITY, f64::MAX, -0.0])]
                .prop_map(Value::Float64)
                .boxed()
        }
        ColumnType::Numeric => {
            between(1 - 10_i128.pow(38), 10_i128.pow(38) - 1).prop_map(Value::Numeric).boxed()
        }
        &ColumnType::Decimal { scale, .. } => between(1 - 10_i128.pow(38), 10_i128.pow(38) - 1)
            .prop_map(move |n| Value::Decimal(n, scale))
            .boxed(),
        ColumnType::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        ColumnType::Date => {
            between(*text::DATES.start(), *text::DATES.end()).prop_map(|n| Value::Date(n as i32)).boxed()
        }
        ColumnType::Time => between(0, text::DAY - 1).prop_map(|n| Value::Time(n as i64)).boxed(),
        ColumnType::Datetime => instants().prop_map(|n| Value::Datetime(n as i64)).boxed(),
        ColumnType::Timestamp => instants().prop_map(|n| Value::Timestamp(n as i64)).boxed(),
        ColumnType::Bytes => vec(any::<u8>(), 0..4).prop_map(Value::Bytes).boxed(),
        ColumnType::Array(item) => vec(value(item), 0..3).prop_map(Value::Array).boxed(),
        ColumnType::Struct(fields) => fields
            .iter()
            .map(|field| (Just(field.name.clone()), value(&field.ty)))
            .collect::<Vec<_>>()
            .prop_map(Value::Struct)
            .boxed(),
        _ => select(&[r#"{"a":[1e400,null]}"#, r#""a\"b""#, "1.50"])
            .prop_map(|json| Value::Json(json.into()))
            .boxed(),
    };
    prop_oneof![1 => Just(Value::Null), 5 => present].boxed()
}

fn rows() -> impl Strategy<Value = Vec<Row>> {
    vec(columns(COLUMNS).iter().map(|column| value(&column.ty)).collect::<Vec<_>>(), 1..6)
}

fn field(value: &Value) -> String {
    if *value == Value::Null { CSV_NULL.to_owned() } else { value.to_string() }
}

/// A field with a backslash before each special character, or in single quotes.
fn escaped(value: &Value, quotes: bool) -> String {
    let text = value.to_string().replace('\\', r"\\");
    match value {
        Value::Null => CSV_NULL.to_owned(),
        _ if quotes => format!("'{text}'"),
        _ => text.replace(',', r"\,").replace('\r', r"\r").replace('\n', "\\\n"),
    }
}

fn object(columns: &[Column], row: &Row) -> Value {
    Value::Struct(columns.iter().map(|column| column.name.clone()).zip(row.clone()).collect())
}

fn separated(rows: &[Row], delimiter: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(columns(COLUMNS).iter().map(|column| &column.name)).unwrap();
    rows.iter().for_each(|row| writer.write_record(row.iter().map(field)).unwrap());
    writer.into_inner().unwrap()
}

/// `rows` in every format, with the name of each file.
fn written(rows: &[Row]) -> [(&'static str, Vec<u8>); 5] {
    let columns = columns(COLUMNS);
    let objects: Vec<String> = rows.iter().map(|row| object(&columns, row).to_string()).collect();
    [
        ("in.csv", separated(rows, b',')),
        ("in.tsv.gz", gzip(separated(rows, b'\t'))),
        ("in.jsonl", objects.join("\n").into_bytes()),
        ("in.json", format!("[{}]", objects.join(",\n")).into_bytes()),
        ("in.parquet", parquet_bytes(&record_batch(&columns, rows).unwrap())),
    ]
}

/// Asserts that the file is read or refused, with types inferred and with types known.
pub(crate) fn survives(sample: Sample) {
    for outcome in [sample.try_load(), sample.typed(COLUMNS).keyed("id").try_load()] {
        assert_eq!(
            outcome.err().filter(|error| error.kind() != ErrorKind::Refused).map(|e| e.to_string()),
            None
        );
    }
}

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn typed_rows_come_back_unchanged(rows in rows()) {
        for (name, bytes) in written(&rows) {
            let loaded = file(name, bytes).option("null_if", CSV_NULL).typed(COLUMNS).load();
            prop_assert_eq!(loaded.bad, []);
            // As text, NaN equals itself and 0.0 differs from -0.0.
            prop_assert_eq!(format!("{:?}", loaded.values), format!("{rows:?}"), "{}", name);
        }
    }

    #[test]
    fn rows_come_back_unchanged_from_another_dialect(rows in rows(), quotes in any::<bool>()) {
        let lines = rows.iter().map(|row| row.iter().map(|value| escaped(value, quotes)).collect::<Vec<_>>().join(", ") + "\n#'\n");
        let names: Vec<String> = columns(COLUMNS).into_iter().map(|column| column.name).collect();
        let options = json!({"header": names, "delimiter": ", ", "quote": "'", "escape": "backslash", "comment": "#", "null_if": []});
        let loaded = file("in.csv", lines.collect::<String>()).options(options).typed(COLUMNS).load();
        prop_assert_eq!(loaded.bad, []);
        prop_assert_eq!(format!("{:?}", loaded.values), format!("{rows:?}"));
    }

    #[test]
    fn no_text_panics_under_any_option(text in "(id|op|after|NaN|Mar|[\",;\r\n 01.:#$'{}\\[\\]\\\\é-]){0,30}") {
        let dialect = json!({"escape": "backslash", "comment": "#", "skip_footer": 1, "allow_quoted_nulls": false});
        let notation = json!({"thousands_separator": ".", "currency_symbol": "$", "truncate_fractions": true, "first_year": 1950});
        survives(file("in.csv", format!("id, n, at, list, raw\n{text}")).options(dialect).options(notation));
        survives(file("in.json", format!("[{{{text}")));
        survives(file("in.json", format!(r#"{{"op":"c","source":{{"lsn":1}},"after":{{"id":{text}}}}}"#)).option("envelope", "debezium"));
    }

    #[test]
    fn an_inferred_type_holds_every_value(values in vec("-?[0-9]{0,21}(\\.[0-9]{0,12})?(e-?[0-9]{1,3})?", 1..4)) {
        prop_assert_eq!(file("in.csv", format!("v\n{}", values.join("\n"))).keyed("v").load().bad, []);
    }

    #[test]
    fn arbitrary_bytes_never_panic(bytes in vec(any::<u8>(), 0..64), text in "[id\",;\r\n 01.:/{}\\[\\]\\\\é-]{0,40}") {
        for name in ["in.csv", "in.jsonl", "in.parquet"] {
            survives(file(name, &bytes));
            survives(file(name, &text));
        }
    }

    #[test]
    fn damaged_files_never_panic(rows in rows(), changes in vec((any::<Index>(), 0..128_u8), 1..4)) {
        for (name, mut bytes) in written(&rows) {
            for (place, byte) in &changes {
                *place.get_mut(&mut bytes) = *byte;
            }
            survives(file(name, bytes));
        }
    }
}
