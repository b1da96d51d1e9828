//! Text from a query becomes a number or a time by the rules of a file: whole, or not at all.

use crate::shop::{Ran, Shop, on_local_sinks};

on_local_sinks!(numbers_keep_every_digit, times_keep_every_digit);

/// Loads `text` into the column `v` of the table `t`, for which `columns` are declared.
fn load_text(shop: &Shop, t: &str, columns: &str, text: &str) -> Ran {
    let source = format!("source:\n  sql: SELECT 1 AS id, CAST('{text}' AS text) AS v");
    let target = format!("target: {{table: {t}, primary_key: id, columns: {{{columns}}}}}");
    shop.write(&format!("{t}.yaml"), format!("{source}\n{target}\nstrategy: upsert"))
        .attempt(&format!("run {t}.yaml"))
}

/// Each of `exact` is stored as the value beside it, and none of `too_fine` is stored.
#[track_caller]
fn check(shop: &Shop, ty: &str, exact: &[(&str, &str)], too_fine: &[&str]) {
    let (t, columns) = (format!("t_{ty}"), format!("v: {ty}"));
    for (text, stored) in exact {
        load_text(shop, &t, &columns, text).exits(0, &[]);
        assert_eq!(shop.rows(&t), format!("id,v;1,{stored}"));
    }
    for text in too_fine {
        load_text(shop, &t, &columns, text).exits(1, &["`v`", text, "does not fit"]);
    }
}

fn numbers_keep_every_digit(shop: &Shop) {
    let (big, long) = ("9007199254740993", "12345678901.123456789");
    check(shop, "int64", &[(big, big), ("12.0", "12")], &["9007199254740993.4", "1.5"]);
    check(shop, "numeric", &[(long, long), ("1.50e2", "150")], &["12345678901.1234567891", "1e-10"]);
    check(shop, "float64", &[("0.1", "0.1")], &[big]);
    load_text(shop, "t_float64", "v: float64", "9007199254740994").exits(0, &[]);
    assert_eq!(shop.sql("SELECT CAST(v AS bigint) FROM t_float64"), "9007199254740994");
}

fn times_keep_every_digit(shop: &Shop) {
    check(shop, "time", &[("12:00:00.123456000", "12:00:00.123456")], &["12:00:00.1234567"]);
    let exact = ("2025-03-01 12:00:00.123456", "2025-03-01T12:00:00.123456");
    check(shop, "datetime", &[exact], &["2025-03-01 23:59:59.9999999"]);
    let exact = ("2025-03-01T12:00:00.123456+01:00", "2025-03-01T11:00:00.123456Z");
    check(shop, "timestamp", &[exact], &["2025-03-01 12:00:00.1234567+01:00"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn a_narrower_column_of_the_users_rounds_nothing() {
    for shop in ["duckdb", "postgres"].map(Shop::on) {
        for (t, ty, exact, too_fine) in [
            ("a", "decimal(5,2)", "1.25", "1.255"),
            ("b", "real", "0.5", "16777217"),
            ("c", "timestamp(0)", "2025-03-01 12:00:01", "2025-03-01 12:00:01.5"),
            ("d", "decimal(5,2)[]", "[1.25]", "[1.25, 1.255]"),
        ] {
            shop.sql(&format!("CREATE TABLE {t} (id bigint, v {ty})"));
            let [exact, too_fine] = [exact, too_fine].map(|text| match shop.sink {
                "postgres" => text.replace('[', "{").replace(']', "}"),
                _ => text.to_owned(),
            });
            load_text(&shop, t, "", &exact).exits(0, &[]);
            load_text(&shop, t, "", &too_fine).exits(1, &[&too_fine, "does not fit"]);
        }
    }
}
