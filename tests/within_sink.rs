//! `source.table` and `source.sql`, and compaction.

use crate::shop::{KEYED, Shop, on_local_sinks};

on_local_sinks!(
    a_table_is_checked_like_a_file,
    a_query_replaces_local_days,
    a_variable_stays_text,
    text_becomes_a_date_only_if_nothing_is_guessed_or_dropped,
    one_partition_compacts_alone,
    only_old_deletes_are_forgotten,
);

fn a_table_is_checked_like_a_file(shop: &Shop) {
    shop.sql("CREATE TABLE raw (id integer, v text, n double precision, gone boolean)");
    shop.sql("INSERT INTO raw VALUES (1, 'b', 2, false), (1, 'a', 3, NULL), (2, 'c', 4, false), (2, NULL, NULL, true)");
    for (strategy, t) in KEYED.into_iter().zip(["t1", "t2", "t3"]) {
        let target = format!("{{table: {t}, primary_key: id, columns: {{n: int64}}}}");
        let yaml = format!(
            "source: {{table: raw}}\ntarget: {target}\nstrategy: {{type: {strategy}, delete_column: gone}}"
        );
        shop.write(&format!("{t}.yaml"), yaml).ok(&format!("run {t}.yaml --batch-id first"));
        assert_eq!(shop.rows(t), "id,v,n;1,b,2");
    }
    assert_eq!(shop.json("run t1.yaml --batch-id first")[0]["status"], "already_applied");
    shop.sql("UPDATE raw SET v = 'z' WHERE v = 'a'");
    shop.attempt("run t1.yaml --batch-id first").exits(1, &["`first`", "other content"]);
    shop.sql("INSERT INTO raw VALUES (3, 'd', 1.5, false)");
    shop.attempt("run t1.yaml").exits(1, &["`n`", "`1.5`", "int64"]);
    shop.sql("UPDATE raw SET id = NULL, n = 1 WHERE id = 3");
    shop.attempt("run t1.yaml").exits(1, &["`id` is NULL", "v=`d`"]);
    assert_eq!(shop.rows("t1"), "id,v,n;1,b,2");
}

fn a_query_replaces_local_days(shop: &Shop) {
    shop.pipeline("raw", "primary_key: v", "upsert");
    shop.load("raw", "at,v;2025-03-01T18:29:59Z,a;2025-03-01T18:30:00Z,b;1969-12-31T18:29:59.5Z,c;,d")
        .exits(0, &[]);
    shop.write(
        "t.yaml",
        "source: {sql: 'SELECT * FROM raw WHERE v <> ''${skip}'' -- all but one;'}\nstrategy: partition-replace\n\
         target: {table: t, partition_by: {field: at, timezone: Asia/Kolkata}}",
    );
    let partitions = |line| shop.json(line)[0]["partitions"].to_string();
    assert_eq!(partitions("plan t.yaml --var skip=b"), r#"["NULL","1969-12-31","2025-03-01"]"#);
    assert_eq!(partitions("run t.yaml --var skip=a"), r#"["NULL","1969-12-31","2025-03-02"]"#);
    shop.attempt("run t.yaml --var skip=d --partition 2025-03-01 --partition 1969-12-31")
        .exits(1, &["2025-03-02"]);
    shop.ok("run t.yaml --var skip=b");
    assert_eq!(shop.sql("SELECT v FROM t ORDER BY v"), "a;b;c;d");
}

fn a_variable_stays_text(shop: &Shop) {
    let value = "x\\'; DROP TABLE t; --\n\"";
    shop.write("t.yaml", "source:\n  sql: SELECT 1 AS id, '${v:-}' AS v;\ntarget: {table: t, primary_key: id}\nstrategy: upsert");
    shop.try_with(&["run", "--var", &format!("v={value}")], |command| command).exits(0, &[]);
    assert_eq!(shop.json("show t")[0]["v"], value);
}

fn text_becomes_a_date_only_if_nothing_is_guessed_or_dropped(shop: &Shop) {
    let run = |ty: &str, text: &str| {
        let target = format!("{{table: t, primary_key: id, columns: {{v: {ty}}}}}");
        shop.write(
            "t.yaml",
            format!("source:\n  sql: SELECT 1 AS id, '{text}' AS v\ntarget: {target}\nstrategy: upsert"),
        )
        .attempt("run")
    };
    for (ty, text) in
        [("date", "01/02/2025"), ("date", "2025-03-01 12:00:00"), ("datetime", "2025-03-01 12:00:00+09")]
    {
        run(ty, text).exits(1, &["`v`", "does not fit"]);
    }
    run("timestamp", "2025-03-01 12:00:00+09").exits(0, &[]);
    assert_eq!(shop.rows("t"), "id,v;1,2025-03-01T03:00:00Z");
}

fn one_partition_compacts_alone(shop: &Shop) {
    for (strategy, t, left) in
        [("append-log", "a", "SELECT v FROM a__log"), ("side-table-join", "s", "SELECT v FROM s__changes")]
    {
        shop.pipeline(t, "primary_key: id, partition_by: day", strategy);
        shop.load(t, "id,day,v;1,2025-03-01,a;1,2025-03-01,b;2,2025-03-02,c;2,2025-03-02,d").exits(0, &[]);
        let compact = format!("compact {t}.yaml --partition 2025-03-01");
        shop.attempt(&compact).exits(2, &["stable_partitions"]);
        shop.pipeline(
            t,
            "primary_key: id, partition_by: day",
            &format!("{strategy}, stable_partitions: true"),
        )
        .ok(&compact);
        assert_eq!(shop.sql(&format!("{left} ORDER BY v")), if t == "a" { "b;c;d" } else { "c;d" });
        assert_eq!(shop.rows(t), "id,day,v;1,2025-03-01,b;2,2025-03-02,d");
    }
}

fn only_old_deletes_are_forgotten(shop: &Shop) {
    for (strategy, (t, role)) in KEYED.into_iter().zip([("u", "deletes"), ("a", "log"), ("s", "changes")]) {
        shop.pipeline(
            t,
            "primary_key: id",
            &format!("{strategy}, order_by: ver, delete_column: gone, forget_deletes_after: 30d"),
        );
        shop.load(t, "id,ver,gone;1,5,true;2,5,true").exits(0, &[]);
        shop.sql(&format!("UPDATE {t}__{role} SET _ml_deleted_at = '2020-01-01 00:00:00' WHERE id = 1"));
        shop.ok(&format!("compact {t}.yaml"));
        shop.load(t, "id,ver;1,3;2,3").exits(0, &[]);
        assert_eq!(shop.rows(t), "id,ver;1,3");
    }
}
