//! Values that a database's log leaves out, against a model of the source's table.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::shop::{KEYED, Shop, on_local_sinks};

on_local_sinks!(gaps_in_many_columns_are_filled_as_the_source_has_them);

const GAP: &str = "__debezium_unavailable_value";
const COLUMNS: usize = 150;

/// The source's table, which writes an event for each change.
struct Upstream {
    rows: BTreeMap<u64, Json>,
    random: fastrand::Rng,
    lsn: u64,
}

impl Upstream {
    fn change(&mut self) -> String {
        let id = self.random.u64(..8);
        self.lsn += 1;
        let source = json!({"lsn": self.lsn});
        if self.random.u8(..10) == 0 && self.rows.remove(&id).is_some() {
            return json!({"op": "d", "before": {"id": id}, "source": source}).to_string();
        }
        let (is_update, mut after) = (self.rows.contains_key(&id), json!({"id": id}));
        let row = self.rows.entry(id).or_insert_with(|| after.clone());
        for at in 0..COLUMNS {
            let name = format!("c{at}");
            let value = |text: &str| if at % 2 == 0 { json!(text) } else { json!([text]) };
            after[&name] = match self.random.u8(..5) {
                0..3 if is_update => value(GAP),
                3 => Json::Null,
                _ => value(&format!("v{}", self.lsn)),
            };
            if after[&name] != value(GAP) {
                row[&name] = after[&name].clone();
            }
        }
        json!({"op": "u", "after": after, "source": source}).to_string()
    }
}

fn gaps_in_many_columns_are_filled_as_the_source_has_them(shop: &Shop) {
    for (seed, strategy) in (0..).zip(KEYED) {
        let strategy = format!("{{type: {strategy}, order_by: _position, delete_column: _deleted}}");
        let target = format!("{{table: t{seed}, primary_key: id}}");
        shop.write(
            "t.yaml",
            format!("source: {{path: t.jsonl, envelope: debezium}}\ntarget: {target}\nstrategy: {strategy}"),
        );
        let mut upstream = Upstream { rows: BTreeMap::new(), random: fastrand::Rng::with_seed(seed), lsn: 0 };
        for _batch in 0..2 {
            let mut events: Vec<String> = (0..40).map(|_| upstream.change()).collect();
            upstream.random.shuffle(&mut events);
            shop.write("t.jsonl", events.join("\n")).ok("run t.yaml");
        }
        let rows: Vec<Json> = serde_json::from_value(shop.json("show t.yaml")).unwrap();
        let stored = rows.into_iter().map(|mut row| {
            row.as_object_mut().unwrap().remove("_position");
            (row["id"].as_u64().unwrap(), row)
        });
        assert_eq!(stored.collect::<BTreeMap<_, _>>(), upstream.rows, "{strategy}");
    }
}

#[test]
fn an_unchanged_value_is_not_silently_taken_from_a_row_that_never_had_it() {
    let (shop, gap) = (Shop::new(), json!(GAP));
    let load = |rows: &[&str]| {
        let events = rows
            .iter()
            .map(|row| format!("{{\"op\":\"u\",\"after\":{{\"id\":1,{row}}},\"source\":{{\"lsn\":1}}}}\n"));
        shop.write("t.jsonl", events.collect::<String>()).attempt("run t.yaml")
    };
    let source = "source: {path: t.jsonl, envelope: debezium, on_bad_row: quarantine}";
    shop.write("t.yaml", format!("{source}\ntarget: {{table: t, primary_key: id}}\nstrategy: upsert"));
    load(&[r#""n":1,"doc":"a""#]).exits(0, &[]);
    load(&[&format!(r#""n":2,"doc":"a","new":{gap}"#)]).exits(1, &["`new`", "no earlier value"]);
    load(&[r#""n":"x","doc":"b""#, &format!(r#""n":3,"doc":{gap}"#)])
        .exits(0, &["`doc` unchanged", "older than that"]);
}
