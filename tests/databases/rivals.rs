//! Two runs of one pipeline that read the same new rows.

use super::origin::Origin;
use crate::rivals::{overtakes_itself, ways_to_be_overtaken};

fn rows_count_once(source: &str) {
    for (point, checks) in ways_to_be_overtaken() {
        let origin = Origin::postgres();
        origin.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
        let rest = format!("target: {{table: copy}}\nstrategy: append\nchecks: {{{checks}}}");
        // So that the rival adds the table of the overlap to a ledger that exists.
        origin.shop.write("old.csv", "id\n0\n");
        origin.shop.write("copy.yaml", format!("source: {{path: old.csv}}\n{rest}")).ok("run");
        origin
            .shop
            .write("copy.yaml", format!("source: {{from: '{}', table: t, {source}}}\n{rest}", origin.url));
        overtakes_itself(&origin.shop, "run", point);
        origin.sql("INSERT INTO t VALUES (3)");
        overtakes_itself(&origin.shop, "run", point);
        assert_eq!(origin.copied("id"), "0;1;2;3", "at {point}");
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn by_cursor() {
    rows_count_once("cursor: id");
}

#[test]
#[ignore = "needs scripts/services"]
fn by_log() {
    rows_count_once("cdc: true");
}
