//! What a run says on standard error, and in `history`.

use serde_json::{Value as Json, json};

use crate::shop::{Shop, on_local_sinks};

on_local_sinks!(history_says_what_each_run_did, a_chain_that_has_never_run_can_be_planned);

#[test]
fn every_json_line_of_a_run_names_its_pipeline_its_id_and_its_phase() {
    let shop = Shop::new();
    shop.pipeline("t", "primary_key: id", "upsert").load("t", "id;1").exits(0, &[]);
    shop.write("t.csv", "id,colour\n1,red\n");
    let log =
        shop.try_with(&["run", "--log-format", "json"], |command| command.env("RUST_LOG", "debug")).stderr;
    let lines: Vec<Json> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let id = &shop.json("history")[0]["run_id"];
    let of_phases: Vec<&Json> = lines.iter().filter(|line| line["phase"].is_string()).collect();
    let warning = lines.iter().find(|line| line["level"] == "WARN").unwrap();
    for line in of_phases.iter().chain([&warning]) {
        assert_eq!((&line["pipeline"], &line["run_id"]), (&json!("t"), id), "{line}");
    }
    for phase in ["inspect", "send"] {
        assert!(of_phases.iter().any(|line| line["phase"] == phase), "{phase}: {log}");
    }
}

#[test]
fn a_rust_log_that_is_meant_for_another_program_keeps_the_warnings() {
    for (filter, warns) in [("other=debug", true), ("", true), ("error", false), ("mergeline=error", false)] {
        let shop = Shop::new();
        shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id,colour\n1,\n");
        let ran = shop.try_with(&["run"], |command| command.env("RUST_LOG", filter)).exits(0, &[]);
        assert_eq!(ran.stderr.contains("`colour`"), warns, "{filter}: {ran:?}");
    }
}

#[test]
fn a_variable_that_nothing_uses_is_pointed_out() {
    let shop = Shop::new();
    shop.write(
        "t.yaml",
        "{source: {path: '${day:-t}.csv'}, target: {table: t, primary_key: id}, strategy: upsert}",
    );
    shop.write("t.csv", "id\n1\n").attempt("run --var dya=monday").exits(0, &["`dya`", "`day`"]);
    assert_eq!(shop.ok("run --var day=t").stderr, "");
}

fn history_says_what_each_run_did(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert, delete_column: gone").load("t", "id;1").exits(0, &[]);
    shop.load("t", "id,gone;1,true;2,false;3,false").exits(0, &[]);
    let last = &shop.json("history")[0];
    assert_eq!(
        [&last["rows_written"], &last["rows_deleted"], &last["bytes_billed"]],
        [&json!(2), &json!(1), &Json::Null]
    );
    assert!(last["seconds"].as_f64().unwrap() > 0.0);
}

fn a_chain_that_has_never_run_can_be_planned(shop: &Shop) {
    shop.pipeline("t", "primary_key: id", "upsert").write("t.csv", "id\n1\n").write("mergeline.yaml", "{}");
    for (name, from) in [("u", "t"), ("v", "u")] {
        let target = format!("target: {{table: {name}, primary_key: id}}");
        let yaml = format!("{{source: {{table: {from}}}, {target}, strategy: upsert, depends_on: {from}}}");
        shop.write(&format!("{name}.yaml"), yaml);
    }
    assert_eq!(shop.statuses("plan"), ["planned", "skipped", "skipped"]);
    assert_eq!(shop.json("history"), json!([]));
    shop.attempt("plan u.yaml").exits(1, &[]);
    shop.ok("run");
    assert_eq!(shop.statuses("plan"), ["planned"; 3]);
}
