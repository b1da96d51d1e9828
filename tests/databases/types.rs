//! Every type of every engine arrives exactly, or makes a bad row that says what to do.

use serde_json::{Value as Json, json};

use super::origin::Origin;

/// A type, a value in SQL, and that value as `show` gives it.
type Sample = (&'static str, &'static str, Json);

fn create(origin: &Origin, samples: &[Sample]) {
    let columns: String = samples.iter().enumerate().map(|(at, (ty, ..))| format!(", c{at} {ty}")).collect();
    origin.sql(&format!(
        "CREATE TABLE every (id INTEGER PRIMARY KEY{columns}); INSERT INTO every (id) VALUES (0)"
    ));
    insert(origin, samples, 1);
}

fn insert(origin: &Origin, samples: &[Sample], id: u32) {
    let values: String = samples.iter().map(|(_, value, _)| format!(", {value}")).collect();
    origin.sql(&format!("INSERT INTO every VALUES ({id}{values})"));
}

/// The first row is all NULL, and each later one has the samples.
fn check(origin: &Origin, samples: &[Sample], rows: usize) {
    let shown = origin.shop.json("show copy.yaml");
    assert_eq!(shown.as_array().unwrap().len(), rows);
    for (at, (ty, _, expected)) in samples.iter().enumerate() {
        assert_eq!(shown[0][format!("c{at}")], Json::Null, "{ty}");
        (1..rows).for_each(|row| assert_eq!(&shown[row][format!("c{at}")], expected, "{ty} in row {row}"));
    }
}

fn copies(origin: &Origin, samples: &[Sample]) {
    create(origin, samples);
    origin.pipeline("table: every", "primary_key: id", "upsert").reads(2);
    check(origin, samples, 2);
}

/// Each sample is refused as its own type, and arrives once the hint is followed.
fn only_text_holds(engine: &'static str, samples: &[Sample]) {
    let origin = Origin::new(engine, false);
    create(&origin, samples);
    let mut declared = String::new();
    for at in 0..samples.len() {
        origin.pipeline("table: every", &format!("primary_key: id, columns: {{{declared}}}"), "upsert");
        origin
            .shop
            .attempt("run copy.yaml")
            .exits(1, &[&format!("every:2: column `c{at}`"), "declare the column as string"]);
        declared += &format!("c{at}: string, ");
    }
    origin.pipeline("table: every", &format!("primary_key: id, columns: {{{declared}}}"), "upsert").reads(2);
    check(&origin, samples, 2);
}

fn postgres_samples() -> Vec<Sample> {
    vec![
        ("boolean", "true", json!(true)),
        ("smallint", "-32768", json!(-32768)),
        ("integer", "-1", json!(-1)),
        ("bigint", "-9223372036854775808", json!(i64::MIN)),
        ("oid", "4294967295", json!(u32::MAX)),
        ("real", "0.1", json!(0.1)),
        ("real", "1e30", json!(1e30)),
        ("real", "'-Infinity'", json!("-Infinity")),
        ("double precision", "0.30000000000000004", json!(0.300_000_000_000_000_04)),
        ("double precision", "1.2345678901234568e20", json!(1.234_567_890_123_456_8e20)),
        ("double precision", "9007199254740994", json!(9_007_199_254_740_994.0)),
        ("double precision", "'NaN'", json!("NaN")),
        ("numeric", "12345678901234567890.123456789", json!("12345678901234567890.123456789")),
        ("numeric(38,20)", "-0.00000000000000000001", json!("-0.00000000000000000001")),
        ("numeric(50,0)", "1e45", json!(format!("1{}", "0".repeat(45)))),
        ("text", r"E' 日本\t\\N\n'", json!(" 日本\t\\N\n")),
        ("text", "''", json!("")),
        ("char(3)", "'a'", json!("a  ")),
        ("bytea", r"'\x00ff'", json!("AP8=")),
        ("date", "'0001-01-01'", json!("0001-01-01")),
        ("time", "'23:59:59.999999'", json!("23:59:59.999999")),
        ("timestamp", "'1969-12-31 23:59:59.5'", json!("1969-12-31T23:59:59.5")),
        ("timestamptz", "'2025-01-01 09:00:00.000001+09'", json!("2025-01-01T00:00:00.000001Z")),
        ("interval", "'1 year 2 hours'", json!("P1YT2H")),
        ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
        ("inet", "'10.0.0.1'", json!("10.0.0.1")),
        ("json", r#"'{"a": [1]}'"#, json!({"a": [1]})),
        ("jsonb", r#"'{"a": null}'"#, json!({"a": null})),
        ("integer[]", "'{1,NULL}'", json!([1, null])),
        ("boolean[]", "'{t,f}'", json!([true, false])),
        ("text[]", r#"ARRAY['a"b', 'NULL', '']"#, json!(["a\"b", "NULL", ""])),
        ("timestamptz[]", "ARRAY['2025-01-01'::timestamptz]", json!(["2025-01-01T00:00:00Z"])),
        ("mood", "'glad'", json!("glad")),
        ("mood[]", "'{glad}'", json!(["glad"])),
        ("price", "1.5", json!("1.5")),
        ("pair", "ROW(NULL, NULL)", json!("(,)")),
        ("int4range", "'[1,3]'", json!("[1,4)")),
    ]
}

#[test]
#[ignore = "needs scripts/services"]
fn postgres_gives_the_same_by_copy_and_by_log() {
    let (origin, samples) = (Origin::postgres(), postgres_samples());
    origin.sql("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(9,2); CREATE TYPE pair AS (a int, b int)");
    origin.sql(&format!("ALTER DATABASE {} SET DateStyle = German", origin.name));
    create(&origin, &samples);
    origin.pipeline("table: every, cdc: true", "primary_key: id", "upsert, delete_column: _deleted").reads(2);
    insert(&origin, &samples, 2);
    origin.reads(1);
    check(&origin, &samples, 3);
}

/// The server's own text of each number is the judge of how its binary form is read.
#[test]
#[ignore = "needs scripts/services"]
fn numerics_of_every_size_and_scale_are_exact() {
    let origin = Origin::postgres();
    origin.sql(
        "SELECT setseed(0.5); CREATE TABLE t AS SELECT id, n::numeric(38,11) AS fine, n::numeric(27,0) AS whole, \
         round(n, 9) AS plain, n * 1e15 AS long, n / 1e15 AS tiny FROM (SELECT id, round((random() - 0.5)::numeric, id % 16) \
         * 10::numeric ^ (id % 41 - 14) AS n FROM generate_series(1, 2000) AS id) AS numbers",
    );
    let texts = "trim_scale(fine)::text AS a, whole::text AS b, trim_scale(plain)::text AS c, trim_scale(tiny)::text AS d";
    origin.pipeline(&format!("sql: 'SELECT id, fine, whole, plain, tiny, {texts}, long::numeric(60,5), long::numeric(60,5)::text AS e FROM t'"), "columns: {tiny: string}", "append");
    origin.reads(2000);
    for row in origin.shop.json("show copy.yaml").as_array().unwrap() {
        let tiny = row["tiny"].as_str().unwrap();
        let tiny = if tiny.contains('.') { tiny.trim_end_matches('0').trim_end_matches('.') } else { tiny };
        assert_eq!(
            [&row["fine"], &row["whole"], &row["plain"], &json!(tiny), &row["long"]],
            ["a", "b", "c", "d", "e"].map(|name| &row[name])
        );
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn what_postgres_holds_beyond_our_types_is_never_rounded() {
    only_text_holds(
        "postgres",
        &[
            ("numeric", "1.0 / 3", json!("0.33333333333333333333")),
            ("numeric(5,2)", "'NaN'", json!("NaN")),
            ("date", "'infinity'", json!("infinity")),
            ("date", "'0044-03-15 BC'", json!("0044-03-15 BC")),
            ("timestamptz", "'-infinity'", json!("-infinity")),
            ("timestamp", "'12025-02-28 10:00:00'", json!("12025-02-28 10:00:00")),
            ("time", "'24:00'", json!("24:00:00")),
            ("integer[]", "'{{1},{2}}'", json!("[[1],[2]]")),
        ],
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn mysql() {
    copies(
        &Origin::new("mysql", false),
        &[
            ("BOOLEAN", "7", json!(7)),
            ("MEDIUMINT", "-8388608", json!(-8_388_608)),
            ("INT UNSIGNED", "4294967295", json!(u32::MAX)),
            ("BIGINT UNSIGNED", "18446744073709551615", json!("18446744073709551615")),
            ("BIT(9)", "257", json!(257)),
            ("YEAR", "2025", json!(2025)),
            ("FLOAT", "1.2345678", json!(1.234_567_8)),
            ("DOUBLE", "1.2345678901234568e20", json!(1.234_567_890_123_456_8e20)),
            (
                "DECIMAL(38,0)",
                "-99999999999999999999999999999999999999",
                json!(format!("-{}", "9".repeat(38))),
            ),
            ("DECIMAL(4,4) UNSIGNED", "0.9999", json!("0.9999")),
            ("DECIMAL(65,30)", "0.5", json!(format!("0.5{}", "0".repeat(29)))),
            ("VARCHAR(9) CHARACTER SET latin1", "'é'", json!("é")),
            ("TEXT", "'🙂'", json!("🙂")),
            ("ENUM('a', 'b')", "'b'", json!("b")),
            ("VARBINARY(9)", "X'00ff'", json!("AP8=")),
            ("DATE", "'2025-03-01'", json!("2025-03-01")),
            ("TIME(6)", "'00:00:00'", json!("00:00:00")),
            ("DATETIME(6)", "'2025-03-01 00:00:00'", json!("2025-03-01T00:00:00")),
            // The server is nine hours ahead of UTC.
            ("TIMESTAMP(6) NULL", "'2025-03-01 09:00:00.000001'", json!("2025-03-01T00:00:00.000001Z")),
        ],
    );
    only_text_holds(
        "mysql",
        &[
            ("DATE", "'0000-00-00'", json!("0000-00-00")),
            ("TIME", "'-838:59:59'", json!("-838:59:59.000000")),
        ],
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn duckdb() {
    copies(
        &Origin::new("duckdb", false),
        &[
            ("BOOLEAN", "false", json!(false)),
            ("UBIGINT", "18446744073709551615", json!("18446744073709551615")),
            (
                "HUGEINT",
                "10000000000000000000000000000000000001",
                json!("10000000000000000000000000000000000001"),
            ),
            ("FLOAT", "0.1", json!(0.1)),
            ("DOUBLE", "1.2345678901234568e20", json!(1.234_567_890_123_456_8e20)),
            ("DOUBLE", "'-inf'", json!("-Infinity")),
            ("DECIMAL(38,20)", "0.00000000000000000001", json!("0.00000000000000000001")),
            ("BLOB", r"'\x00\xff'", json!("AP8=")),
            ("TIMESTAMPTZ", "'2025-01-01 09:00:00+09'", json!("2025-01-01T00:00:00Z")),
            ("TIMESTAMP_NS", "'2025-01-01 00:00:00.000001'", json!("2025-01-01T00:00:00.000001")),
            ("JSON", r#"'{"a": 1}'"#, json!({"a": 1})),
            (
                "STRUCT(a DATE, b INTEGER[])",
                "{a: '2025-01-01', b: [1]}",
                json!({"a": "2025-01-01", "b": [1]}),
            ),
            ("INTERVAL", "'1 day'", json!("1 day")),
        ],
    );
    only_text_holds(
        "duckdb",
        &[
            ("TIMESTAMP_NS", "'2025-01-01 00:00:00.123456789'", json!("2025-01-01 00:00:00.123456789")),
            ("DATE", "'infinity'", json!("infinity")),
        ],
    );
}

#[test]
fn sqlite() {
    copies(
        &Origin::new("sqlite", false),
        &[
            ("BOOLEAN", "1", json!(true)),
            ("REAL", "1.2345678901234568e20", json!(1.234_567_890_123_456_8e20)),
            ("DECIMAL(10,2)", "12.5", json!("12.5")),
            ("TEXT", "'007'", json!("007")),
            ("BLOB", "X'00ff'", json!("AP8=")),
            ("DATETIME", "'2025-01-01 10:00:00'", json!("2025-01-01T10:00:00")),
            ("DATETIME", "1735725600", json!(1_735_725_600)),
            ("", "9007199254740993", json!(9_007_199_254_740_993_i64)),
            ("", "1.5", json!(1.5)),
        ],
    );
    only_text_holds("sqlite", &[("INTEGER", "'n/a'", json!("n/a")), ("INTEGER", "1.5", json!("1.5"))]);
}

#[test]
fn a_bad_row_goes_to_quarantine_once_and_without_what_is_excluded() {
    let origin = Origin::new("sqlite", false);
    origin.sql("CREATE TABLE t (id INTEGER, n INTEGER, pin TEXT, note TEXT); INSERT INTO t VALUES (1, 1, '4711', 'a'), (1, 'x', '4711', 'b'), (1, 2, '4711', CAST(X'ff' AS TEXT))");
    origin.pipeline("table: t, cursor: id, lookback: 0, exclude: pin, on_bad_row: quarantine", "", "append");
    assert_eq!(origin.reads(3)["rows_rejected"], 2);
    origin.reads(0);
    assert_eq!(
        origin.shop.sql("SELECT line, record ->> 'n', record LIKE '%4711%' FROM copy__rejects ORDER BY line"),
        "2,x,0;3,2,0"
    );
}
