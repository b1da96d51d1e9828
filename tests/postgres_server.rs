//! How ordinary PostgreSQL servers are set up: publications, roles, policies and poolers.

use crate::shop::{KEYED, Shop, service};

/// A name that no other test has, for what belongs to the whole server.
fn unique_name() -> String {
    format!("test_{}", fastrand::u64(..))
}

/// A shop with a new database, which it reaches through the server in the variable `through`.
fn shop_with_database(through: &str) -> Shop {
    let (mut shop, name) = (Shop::on("postgres"), unique_name());
    shop.sql(&format!("CREATE DATABASE {name}"));
    shop.url = Some(service(through).replace("/postgres?", &format!("/{name}?")));
    shop
}

/// A new role with no rights, and the argument by which a command connects as it.
fn new_role(shop: &Shop) -> (String, String) {
    let role = unique_name();
    shop.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'test-secret'"));
    let argument = format!("--sink={}", shop.url.as_ref().unwrap().replace("tester", &role));
    (role, argument)
}

/// Loads and compacts a target of each strategy, with `n` as the rows' version.
fn use_every_strategy(shop: &Shop, prefix: &str, n: u8) {
    for (at, strategy) in KEYED.into_iter().enumerate() {
        let t = format!("{prefix}{at}");
        shop.pipeline(&t, "primary_key: id", &format!("{strategy}, order_by: n, delete_column: gone"));
        shop.load(&t, &format!("id,n,gone;1,{n},;2,{n},true")).exits(0, &[]);
        shop.ok(&format!("compact {t}.yaml"));
        assert_eq!(shop.rows(&t), format!("id,n;1,{n}"));
    }
    shop.pipeline(prefix, "partition_by: day", "partition-replace");
    shop.load(prefix, &format!("day,n;2025-03-01,{n}")).exits(0, &[]);
    assert_eq!(shop.rows(prefix), format!("day,n;2025-03-01,{n}"));
}

#[test]
#[ignore = "needs scripts/services"]
fn a_publication_of_all_tables_blocks_neither_old_targets_nor_new_ones() {
    let shop = shop_with_database("MERGELINE_TEST_POSTGRES");
    use_every_strategy(&shop, "old", 1);
    shop.sql("CREATE TABLE keyed (id bigint PRIMARY KEY, n bigint)");
    shop.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    for (prefix, n) in [("old", 2), ("new", 1), ("new", 2)] {
        use_every_strategy(&shop, prefix, n);
    }
    shop.pipeline("keyed", "primary_key: id", "upsert").load("keyed", "id,n;1,1").exits(0, &[]);
    let identities =
        "SELECT relreplident::text FROM pg_class WHERE relname IN ('keyed', 'old0') ORDER BY relname";
    assert_eq!(shop.sql(identities), "d;f");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_pooler_in_transaction_mode_serves_runs_and_keeps_nothing_of_them() {
    let shop = shop_with_database("MERGELINE_TEST_POOLER");
    // Clients at one time make it open several connections, among which it then takes turns.
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| shop.sql("SELECT pg_sleep(1)")))));
    use_every_strategy(&shop, "t", 1);
    shop.write("copy.yaml", "source: {table: t0}\ntarget: {table: copy, primary_key: id}\nstrategy: upsert");
    shop.ok("run copy.yaml");
    shop.sql("ALTER TABLE t0 ADD CHECK (n < 5)");
    shop.load("t0", "id,n;1,4;3,5").exits(1, &["t0.csv:3"]);
    shop.sql("CREATE TYPE mood AS ENUM ('fine')");
    for _ in 0..6 {
        assert_eq!(shop.sql("SELECT 'fine'::mood"), "fine");
    }
    assert_eq!(shop.rows("copy"), "id,n;1,1");
    assert_eq!(shop.sql("SELECT count(*) FROM pg_class WHERE relpersistence = 't'"), "0");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_role_from_which_rows_may_be_hidden_cannot_load() {
    let shop = Shop::on("postgres");
    let ((role, as_role), schema) = (new_role(&shop), shop.sql("SELECT current_schema()"));
    shop.sql(&format!("GRANT USAGE, CREATE ON SCHEMA {schema} TO {role}"));
    shop.sql("CREATE TABLE t AS SELECT date '2025-03-01' AS day, 0::bigint AS n");
    shop.sql(&format!("ALTER TABLE t OWNER TO {role}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"));
    shop.sql("CREATE POLICY some_rows ON t USING (n > 100)");
    shop.pipeline("t", "partition_by: day", "partition-replace");
    let run = format!("run {as_role}");
    for (n, (mend, undo)) in (1..).zip([
        (format!("ALTER ROLE {role} BYPASSRLS"), format!("ALTER ROLE {role} NOBYPASSRLS")),
        ("ALTER TABLE t NO FORCE ROW LEVEL SECURITY".into(), "ALTER TABLE t FORCE ROW LEVEL SECURITY".into()),
    ]) {
        shop.write("t.csv", format!("day,n\n2025-03-01,{n}\n"));
        shop.attempt(&run).exits(1, &["row-level security", "BYPASSRLS", "NO FORCE"]);
        shop.sql(&mend);
        shop.ok(&run);
        assert_eq!(shop.sql("SELECT n FROM t"), n.to_string());
        shop.sql(&undo);
    }
    shop.sql("CREATE POLICY all_rows ON t USING (true) WITH CHECK (n < 9)");
    shop.ok(&run);
    shop.write("t.csv", "day,n\n2025-03-01,8\n2025-03-01,9\n").attempt(&run).exits(1, &["t.csv:3", "policy"]);
}

#[test]
#[ignore = "needs scripts/services"]
fn the_hints_about_schemas_and_rights_are_enough() {
    let shop = shop_with_database("MERGELINE_TEST_POSTGRES");
    let ((role, as_role), database) = (new_role(&shop), shop.sql("SELECT current_database()"));
    shop.write(
        "t.yaml",
        "source: {path: t.csv}\ntarget: {table: sales.t, primary_key: id}\nstrategy: append-log",
    );
    let run = format!("run {as_role}");
    shop.write("t.csv", "id\n1\n").attempt(&run).exits(1, &["create the schema first"]);
    shop.sql("CREATE SCHEMA sales");
    shop.sql(&format!("REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC"));
    shop.attempt(&run).exits(1, &["TEMPORARY on the database, USAGE and CREATE on the schema"]);
    shop.sql(&format!("GRANT TEMPORARY ON DATABASE {database} TO {role}"));
    shop.sql(&format!("GRANT USAGE, CREATE ON SCHEMA sales TO {role}"));
    shop.ok(&run);
    assert_eq!(shop.rows("t"), "id;1");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_run_outlives_several_lost_connections() {
    let shop = Shop::on("postgres");
    shop.sql("CREATE SEQUENCE tries");
    shop.sql(
        "CREATE FUNCTION flaky() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN \
         IF nextval('tries') <= 2 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9); END IF; \
         RETURN currval('tries'); END $$",
    );
    shop.write(
        "t.yaml",
        "source: {sql: SELECT flaky() AS id}\ntarget: {table: t, primary_key: id}\nstrategy: upsert",
    );
    shop.attempt("run").exits(0, &["trying again"]);
    assert_eq!(shop.rows("t"), "id;3");
}

/// The pages of `table` that were touched, once the server has counted its `rows` as inserted.
fn pages_touched(shop: &Shop, table: &str, rows: usize) -> usize {
    let sql = format!(
        "SELECT heap_blks_hit FROM pg_statio_user_tables JOIN pg_stat_user_tables USING (relid) \
         WHERE relid = '{table}'::regclass AND n_tup_ins >= {rows}"
    );
    (0..1000).find_map(|_| shop.sql(&sql).parse().ok()).expect("the rows were never counted")
}

#[test]
#[ignore = "needs scripts/services"]
fn a_table_that_was_vacuumed_while_empty_is_not_rescanned_as_it_fills() {
    const ROWS: usize = 10_000;
    let shop = Shop::on("postgres");
    let rows_from = |first: usize| (first..first + ROWS).map(|id| format!(";{id},1")).collect::<String>();
    shop.pipeline("t", "primary_key: id", "side-table-join, delete_missing: true");
    shop.load("t", &format!("id,n{}", rows_from(0))).exits(0, &[]);
    shop.ok("compact t.yaml");
    shop.sql("VACUUM ANALYZE t__base, t__changes");
    shop.load("t", &format!("id,n{}", rows_from(ROWS / 2))).exits(0, &[]);
    let pages = pages_touched(&shop, "t__changes", 2 * ROWS);
    assert!(pages < 10 * ROWS, "the inserts touched {pages}");
    assert_eq!(shop.sql("SELECT count(*), min(id) FROM t"), format!("{ROWS},{}", ROWS / 2));
}
