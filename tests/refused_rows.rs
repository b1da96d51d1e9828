//! Rows that only the database refuses, at the commit. The error has their line, and nothing is written.

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(a_constraint_names_the_line);

fn a_constraint_names_the_line(shop: &Shop) {
    shop.sql("CREATE TABLE t (id bigint, n bigint CHECK (n <> 7000), mail text UNIQUE)");
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id,n,mail;0,0,taken").exits(0, &[]);
    let rows: String = (1..10_000).map(|n| format!(";{n},{n},")).collect();
    shop.load("t", &format!("id,n,mail{rows}")).exits(1, &["t.csv:7001", "constraint", "mend the row"]);
    shop.load("t", "id,n,mail;1,1,free;2,2,taken;3,3,").exits(1, &["t.csv:3", "constraint"]);
    assert_eq!(shop.rows("t"), "id,n,mail;0,0,taken");
    assert_eq!(shop.sql("SELECT count(*) FROM t__runs"), "1");
}

#[test]
#[ignore = "needs scripts/services"]
fn postgres_names_the_line_of_what_it_cannot_hold() {
    let shop = Shop::on("postgres");
    let mut random = fastrand::Rng::with_seed(1);
    let long_key: String = (0..6000).map(|_| random.alphanumeric()).collect();
    shop.sql("CREATE TABLE parents (id text PRIMARY KEY)");
    for (t, columns, row, says) in [
        ("a", "id text, v jsonb", r#"b,"""\u0000""""#, "Unicode"),
        ("b", "id text PRIMARY KEY, v text", &format!("{long_key},"), "index row"),
        ("c", "id text, v inet", "b,nowhere", "nowhere"),
        ("d", "id text, v text REFERENCES parents DEFERRABLE INITIALLY DEFERRED", "b,orphan", "orphan"),
    ] {
        shop.sql(&format!("CREATE TABLE {t} ({columns})"));
        shop.pipeline(t, "primary_key: id", "upsert")
            .load(t, &format!("id,v;a,;{row};c,"))
            .exits(1, &[&format!("{t}.csv:3"), says]);
        assert_eq!(shop.sql(&format!("SELECT count(*) FROM {t}")), "0");
    }
}

#[test]
fn a_row_that_only_fails_without_the_rest_of_its_batch_is_not_blamed() {
    let shop = Shop::new();
    shop.sql("CREATE TABLE t (id bigint, n bigint CHECK (n > 0), mail text UNIQUE)");
    shop.pipeline("t", "primary_key: id", "upsert, delete_column: gone")
        .load("t", "id,n,mail;1,1,a")
        .exits(0, &[]);
    shop.load("t", "id,n,mail,gone;2,1,a,;3,1,b,;1,,,true;4,0,c,").exits(1, &["t.csv:5", "CHECK"]);
}
