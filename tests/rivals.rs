//! A run that another overtakes on its way to the commit.

use std::{
    io::{BufRead, BufReader, Read},
    process::Stdio,
};

use crate::shop::{Ran, Shop};

/// DuckDB is left out, since one process at a time has its file.
macro_rules! on_shared_sinks {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&super::Shop::on("sqlite"));
            }

            #[test]
            #[ignore = "needs scripts/services"]
            fn postgres() {
                super::$test(&super::Shop::on("postgres"));
            }
        }
    )+};
}

on_shared_sinks!(
    a_harmless_rival_costs_no_second_read,
    a_rival_that_breaks_a_check_stops_the_run,
    a_rival_run_of_a_landing_folder_is_not_repeated,
    another_pipelines_batch_id_is_no_rival,
    files_and_batch_ids_count_once_wherever_a_rival_overtakes,
);

/// Each point at which a run holds no lock, without a check and with one that fails on a batch that is in already.
pub(crate) fn ways_to_be_overtaken() -> impl Iterator<Item = (&'static str, &'static str)> {
    ["listed", "opened", "staged"]
        .into_iter()
        .flat_map(|point| ["", "unique: [id]"].map(|checks| (point, checks)))
}

/// Has a second run of the command `line` go all the way while the first is at `point`. Neither may complain.
#[track_caller]
pub(crate) fn overtakes_itself(shop: &Shop, line: &str, point: &str) {
    let stderr = overtaken_at(point, shop, line, || drop(shop.ok(line))).exits(0, &[]).stderr;
    assert!(!stderr.contains("warning"), "at {point}: {stderr}");
}

/// Runs the command `line`, and lets `rival` act once its batch is staged and checked.
pub(crate) fn overtaken(shop: &Shop, line: &str, rival: impl FnOnce()) -> Ran {
    overtaken_at("staged", shop, line, rival)
}

pub(crate) fn overtaken_at(point: &str, shop: &Shop, line: &str, rival: impl FnOnce()) -> Ran {
    let mut command = shop.command(env!("CARGO_BIN_EXE_mergeline"));
    command.args(line.split(' ')).env("MERGELINE_PAUSE_AT", point);
    let mut run =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut log, mut stderr) = (BufReader::new(run.stderr.take().unwrap()), String::new());
    while !stderr.contains("paused at") {
        assert_ne!(log.read_line(&mut stderr).unwrap(), 0, "{stderr}");
    }
    rival();
    drop(run.stdin.take());
    log.read_to_string(&mut stderr).unwrap();
    let output = run.wait_with_output().unwrap();
    Ran { code: output.status.code().unwrap(), stdout: String::from_utf8(output.stdout).unwrap(), stderr }
}

fn pipeline(shop: &Shop, strategy: &str, checks: &str) {
    let yaml = "source: {path: t.csv}\ntarget: {table: t, primary_key: id, partition_by: day}";
    shop.write("t.yaml", format!("{yaml}\nstrategy: {{type: {strategy}}}\nchecks: {{{checks}}}"));
}

fn a_harmless_rival_costs_no_second_read(shop: &Shop) {
    pipeline(shop, "upsert", "max_removed_share: 0.5, unique: [mail]");
    shop.load("t", "id,day,mail;1,2025-03-01,a").exits(0, &[]);
    shop.write("large.csv", "id,day,mail\n2,2025-03-01,b\n");
    let ran = overtaken(shop, "run --source large.csv", || {
        shop.load("t", "id,day,mail;3,2025-03-01,c").exits(0, &[]);
    });
    assert_eq!(ran.exits(0, &[]).stderr, "paused at staged\n");
    assert_eq!(shop.sql("SELECT mail FROM t ORDER BY id"), "a;b;c");
}

fn a_rival_that_breaks_a_check_stops_the_run(shop: &Shop) {
    pipeline(shop, "upsert", "unique: [mail]");
    shop.load("t", "id,day,mail;1,2025-03-01,a").exits(0, &[]);
    shop.write("late.csv", "id,day,mail\n2,2025-03-01,b\n");
    let ran = overtaken(shop, "run t.yaml --source late.csv", || {
        shop.load("t", "id,day,mail;3,2025-03-01,b").exits(0, &[]);
    });
    ran.exits(1, &["check `unique` failed"]);

    let yaml = "{source: {path: u.csv}, target: {table: u, partition_by: day}, strategy: partition-replace";
    shop.write("u.yaml", format!("{yaml}, checks: {{max_removed_share: 0.5}}}}"));
    shop.load("u", "day;2025-03-01;2025-03-02").exits(0, &[]);
    shop.write("late.csv", "day\n2025-03-01\n2025-03-02\n2025-03-02\n2025-03-02\n");
    let ran = overtaken(shop, "run u.yaml --source late.csv", || {
        shop.load("u", "day;2025-03-01;2025-03-01;2025-03-01").exits(0, &[]);
    });
    ran.exits(1, &["the partition 2025-03-01 would lose 2 of 3 rows"]);
}

fn a_rival_run_of_a_landing_folder_is_not_repeated(shop: &Shop) {
    let source = "source: {path: in/*.csv, only_new_files: true}";
    shop.write("t.yaml", format!("{source}\ntarget: {{table: t, primary_key: id}}\nstrategy: append-log"));
    shop.write("in/a.csv", "id\n1\n").ok("run");
    shop.write("in/b.csv", "id\n2\n");
    let ran = overtaken(shop, "run", || drop(shop.write("in/c.csv", "id\n3\n").ok("run")));
    assert!(ran.exits(0, &[]).stdout.contains("nothing to do"));
    assert_eq!(shop.sql("SELECT id FROM t__log ORDER BY id"), "1;2;3");
}

fn another_pipelines_batch_id_is_no_rival(shop: &Shop) {
    for (id, side) in [(1, "east"), (2, "west")] {
        let yaml = format!(
            "source: {{path: {side}.csv}}\ntarget: {{table: t, primary_key: id}}\nstrategy: append-log"
        );
        shop.write(&format!("{side}.yaml"), yaml).write(&format!("{side}.csv"), format!("id\n{id}\n"));
    }
    shop.ok("run");
    let rivals = || drop([shop.ok("run west.yaml --batch-id a"), shop.ok("run east.yaml --batch-id b")]);
    assert_eq!(
        overtaken(shop, "run east.yaml --batch-id a", rivals).exits(0, &[]).stderr,
        "paused at staged\n"
    );
    let ran = overtaken(shop, "run east.yaml --batch-id c", || drop(shop.ok("run east.yaml --batch-id c")));
    assert!(ran.exits(0, &[]).stdout.contains("already applied"));
    assert_eq!(shop.sql("SELECT count(*) FROM t__runs"), "6");
}

fn files_and_batch_ids_count_once_wherever_a_rival_overtakes(shop: &Shop) {
    shop.write("old.csv", "id\n0\n").write("in/a.csv", "id\n1\n").write("late.csv", "id\n2\n");
    for (number, (point, checks)) in ways_to_be_overtaken().enumerate() {
        let rest = format!("target: {{table: t{number}}}\nstrategy: append\nchecks: {{{checks}}}");
        // So that the rival adds the table of files to a ledger that exists.
        shop.write("t.yaml", format!("source: {{path: old.csv}}\n{rest}")).ok("run");
        shop.write("t.yaml", format!("source: {{path: in/*.csv, only_new_files: true}}\n{rest}"));
        overtakes_itself(shop, "run", point);
        shop.write("t.yaml", format!("source: {{path: late.csv}}\n{rest}"));
        overtakes_itself(shop, "run --batch-id late", point);
        assert_eq!(shop.sql(&format!("SELECT id FROM t{number} ORDER BY id")), "0;1;2", "at {point}");
    }
}

#[test]
fn files_whose_run_records_are_gone_are_no_rivals() {
    let (shop, source) = (Shop::on("sqlite"), "source: {path: in/*.csv, only_new_files: true}");
    shop.write(
        "t.yaml",
        format!("{source}\ntarget: {{table: t}}\nstrategy: append\nchecks: {{unique: [id]}}"),
    );
    shop.write("in/a.csv", "id\n1\n").ok("run");
    shop.sql("DELETE FROM t__runs");
    shop.write("in/b.csv", "id\n1\n");
    shop.attempt("run").exits(1, &["error: t: check `unique` failed"]);
}
