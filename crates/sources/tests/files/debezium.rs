//! Debezium's events as rows.

use serde_json::{Value as Json, json};

use crate::support::{Sample, assert_says, file};

fn events(events: &[Json]) -> Sample {
    file("topic.txt", events.iter().map(|event| format!("{event}\n")).collect::<String>())
        .option("envelope", "debezium")
}

fn change(op: &str, source: Json) -> Json {
    json!({"op": op, "after": {"id": 1}, "source": source})
}

#[test]
fn logical_types_are_decoded_by_the_schema() {
    let decimal = json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "12"}});
    let named = |ty: &str, name: &str| json!({"type": ty, "name": format!("io.debezium.{name}")});
    for (mut field, value, ty, read) in [
        (named("int32", "time.Date"), json!(-1), "date", "1969-12-31"),
        (
            named("int64", "time.Timestamp"),
            json!(1_740_823_200_250_i64),
            "timestamp",
            "2025-03-01T10:00:00.25Z",
        ),
        (named("int64", "time.MicroTimestamp"), json!(1), "timestamp", "1970-01-01T00:00:00.000001Z"),
        (named("int64", "time.NanoTimestamp"), json!(1000), "timestamp", "1970-01-01T00:00:00.000001Z"),
        (
            named("string", "time.ZonedTimestamp"),
            json!("2025-03-01T19:00:00+09:00"),
            "timestamp",
            "2025-03-01T10:00:00Z",
        ),
        (named("int64", "time.MicroTime"), json!(3_600_000_000_i64), "time", "01:00:00"),
        (decimal.clone(), json!("/x4="), "numeric(38,12)", "-0.000000000226"),
        (decimal, json!(1.5), "numeric(38,12)", "1.5"),
        (
            named("struct", "data.VariableScaleDecimal"),
            json!({"scale": -2, "value": "DA=="}),
            "numeric",
            "1200",
        ),
        (named("string", "data.Json"), json!("{\"a\":\n1.50}"), "json", "{\"a\":\n1.50}"),
        (json!({"type": "string"}), json!("2025-03-01"), "string", "2025-03-01"),
        (json!({"type": "double"}), Json::Null, "float64", "NULL"),
        (
            json!({"type": "array", "items": named("int32", "time.Date")}),
            json!([1, null]),
            "array<date>",
            r#"["1970-01-02",null]"#,
        ),
    ] {
        field["field"] = "v".into();
        let schema =
            json!({"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [field]}]});
        let payload = json!({"op": "c", "after": {"v": value}, "source": {"lsn": 1}});
        let loaded = events(&[
            json!({"schema": schema, "payload": payload}),
            json!({"schema": null, "payload": null}),
        ])
        .load();
        assert_eq!(loaded.types(), format!("v {ty}, _deleted bool, _position string"));
        assert_eq!(
            (loaded.values[0][0].to_string(), loaded.values.len(), loaded.warnings),
            (read.into(), 1, vec![])
        );
    }
}

#[test]
fn with_no_schema_the_pipeline_says_what_numbers_mean() {
    let sample =
        events(&[json!({"op": "c", "after": {"day": 20_148, "at": 1_000_000}, "source": {"lsn": 1}})]);
    assert_says(&sample.load().warnings[0], &["no schema", "target.columns", "source.formats"]);
    let sample = sample.typed("day date, at timestamp").option("formats", json!({"at": "epoch_micros"}));
    assert!(sample.rows()[0].starts_with("2025-03-01|1970-01-01T00:00:01Z|false|"));
}

#[test]
fn a_string_is_parsed_for_a_column_of_documents() {
    let payload = json!({"op": "c", "after": {"v": "{\"a\":1}"}, "source": {"lsn": 1}});
    let row = json!({"field": "after", "type": "struct", "fields": [{"field": "v", "type": "string"}]});
    for event in [json!({"schema": {"type": "struct", "fields": [row]}, "payload": payload}), payload] {
        assert_eq!(events(&[event]).typed("v json").load().values[0][0].to_string(), r#"{"a":1}"#);
    }
}

#[test]
fn positions_sort_in_log_order_and_keep_their_form() {
    let postgres = |op, sequence: &str| change(op, json!({"connector": "postgresql", "sequence": sequence}));
    let mysql = |file: &str, pos, row| {
        change("u", json!({"connector": "mysql", "file": file, "pos": pos, "row": row}))
    };
    for (log, last) in [
        (
            [
                postgres("r", r#"[null,"1000"]"#),
                postgres("u", r#"[null,"990"]"#),
                postgres("u", r#"["1100","1050"]"#),
                postgres("u", r#"["10000","20"]"#),
            ],
            "00000000000000010000-00000000000000000020",
        ),
        (
            [
                mysql("bin.999999", 90, 0),
                mysql("bin.999999", 100, 9),
                mysql("bin.999999", 100, 10),
                mysql("bin.1000000", 4, 0),
            ],
            "0001000000-00000000000000000004-0000000000",
        ),
    ] {
        let positions: Vec<String> =
            events(&log).load().values.iter().map(|row| row[2].to_string()).collect();
        assert!(positions.is_sorted_by(|a, b| a < b), "{positions:?}");
        assert_eq!(positions[3], last);
    }
}

#[test]
fn the_placeholder_is_known_in_each_of_its_forms() {
    let word = "__debezium_unavailable_value";
    for placeholder in [
        json!(word),
        json!([word]),
        json!(word.as_bytes()),
        json!({word: word}),
        json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
    ] {
        let event =
            |before| json!({"op": "u", "before": before, "after": {"v": placeholder}, "source": {"lsn": 1}});
        let loaded = events(&[event(Json::Null), event(json!({"v": 7})), event(json!({"v": ""}))]).load();
        assert_eq!([0, 1, 2].map(|row| loaded.values[row][0].to_string()), ["NULL", "7", "NULL"]);
    }
}

#[test]
fn what_is_no_change_of_a_row_is_skipped_or_bad() {
    let good = change("c", json!({"lsn": 1, "table": "a"}));
    assert_eq!(events(&[Json::Null, json!({"op": "m"}), good.clone()]).rows().len(), 1);
    for (event, words) in [
        (json!({"op": "t"}), "TRUNCATE"),
        (json!({"id": 1, "__deleted": "true"}), "flattens"),
        (json!({"op": "d", "before": null, "source": {"lsn": 1}}), "`before`"),
        (change("c", json!({"connector": "oracle"})), "PostgreSQL, MySQL"),
        (change("c", json!({})), "no position"),
    ] {
        events(&[good.clone(), event]).has_bad_row(2, &[words]);
    }
    assert_says(
        &events(&[good, change("c", json!({"lsn": 2, "table": "b"}))]).load().warnings[1],
        &["`a` and `b`"],
    );
}
