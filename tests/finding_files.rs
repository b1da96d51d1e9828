//! How the binary finds a batch's files, and what it calls them.

use std::{
    fs,
    io::Write,
    os::unix::fs::symlink,
    process::{Command, Stdio},
};

use crate::shop::Shop;

fn pipeline(shop: &Shop, file: &str, source: &str) {
    shop.write(
        file,
        format!("{{source: {{{source}}}, target: {{table: t, primary_key: id}}, strategy: upsert}}"),
    );
}

#[test]
fn the_glob_proposed_for_a_folder_works_from_the_pipelines_file() {
    let shop = Shop::new();
    shop.write("shop/in/a.jsonl", "{\"id\": 1}\n");
    pipeline(&shop, "shop/t.yaml", "path: in, only_new_files: true");
    shop.attempt("run shop/t.yaml").exits(1, &["no file matches shop/in", "folder", r#"as in "in/*.jsonl""#]);
    pipeline(&shop, "shop/t.yaml", r#"path: "in/*.jsonl", only_new_files: true"#);
    shop.ok("run shop/t.yaml");
    assert_eq!(shop.rows("shop/t"), "id;1");
}

#[test]
fn a_path_is_shown_without_detours_unless_it_leads_through_a_link() {
    let shop = Shop::new();
    pipeline(&shop, "pipelines/t.yaml", "path: ../data/x.csv");
    shop.write("data/x.csv", "id\n1\n").ok("run pipelines/t.yaml");
    assert_eq!(shop.json("history pipelines/t.yaml")[0]["source"], "data/x.csv");

    shop.write("data/x.csv", "id\n1,2\n").attempt("run pipelines/t.yaml").exits(1, &[" data/x.csv:2"]);
    shop.try_with(&["run", "../pipelines/t.yaml"], |command| command.current_dir(shop.path("data")))
        .exits(1, &[" x.csv:2"]);

    shop.write("far/data/x.csv", "id\n1\n1,2\n").write("far/away/keep", "");
    symlink(shop.path("far/away"), shop.path("link")).unwrap();
    shop.attempt("run pipelines/t.yaml --source link/../data/x.csv").exits(1, &[" link/../data/x.csv:3"]);
}

#[test]
fn a_signal_ends_a_read_of_standard_input_and_leaves_no_copy() {
    for (signal, code) in [("-INT", Some(130)), ("-TERM", Some(130)), ("-KILL", None)] {
        let shop = Shop::new();
        fs::create_dir(shop.pipeline("t", "primary_key: id", "upsert").path("tmp")).unwrap();
        let mut command = shop.command(env!("CARGO_BIN_EXE_mergeline"));
        command.args(["run", "--source", "-"]).env("TMPDIR", shop.path("tmp"));
        let mut run =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // No pipe holds this much, so the run is copying by the time that it is written. It stays open.
        let mut pipe = run.stdin.take().unwrap();
        pipe.write_all(&vec![b'\n'; 2 << 20]).unwrap();
        assert_eq!(fs::read_dir(shop.path("tmp")).unwrap().count(), 0);

        assert!(Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().code(), code, "{signal}");
        assert_eq!(fs::read_dir(shop.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn a_column_that_is_mostly_text_gets_no_warning() {
    let shop = Shop::new();
    let ran =
        shop.pipeline("t", "primary_key: id", "upsert").load("t", "id,code,count;1,1001,5;2,A7,6;3,B8,x");
    let warnings = ran.exits(0, &["`count` starts with int64"]).stderr;
    assert!(!warnings.contains("`code`"), "{warnings}");
}
