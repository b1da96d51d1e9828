//! Stores that earlier releases wrote must open whole, and go on. See `tests/fixtures/README.md`.

use crate::shop::Shop;

/// The format that this version writes. Raising it takes a new fixture.
const NEWEST: u32 = 2;

#[test]
fn every_stored_format_opens_and_continues() {
    for format in 1..=NEWEST {
        let shop = Shop::new();
        shop.copy(&format!("tests/fixtures/format-{format}"), "");
        assert_eq!(shop.sql("SELECT format FROM upsert__state"), format.to_string());
        for name in ["upsert", "append-log", "side-table-join"] {
            let stored = "1,2025-03-01,changed,2.5,2;3,2025-03-02,c,12345678901234567.123456789,1";
            assert_eq!(shop.rows(name), format!("id,day,v,amount,ver;{stored}"), "{format} {name}");
            assert_eq!(
                shop.json(&format!("run {name} --source 1.csv --batch-id first"))[0]["status"],
                "already_applied"
            );
            let script = shop.json(&format!("plan {name}"))[0]["script"].to_string();
            assert!(script.contains("INSERT") && !script.contains(" VIEW "), "{format} {name}: {script}");
            // Only the third file is new. Its late row meets a remembered delete, and its tie wins.
            let report = &shop.json(&format!("run {name}"))[0];
            assert_eq!([&report["rows_read"], &report["rows_rejected"]], [2, 0]);
            shop.ok(&format!("compact {name}"));
            assert_eq!(shop.rows(name), format!("id,day,v,amount,ver;{}", stored.replace("changed", "tied")));
            assert_eq!(shop.sql(&format!("SELECT line FROM \"{name}__rejects\"")), "4");
            assert_eq!(shop.sql(&format!("SELECT format FROM \"{name}__state\"")), NEWEST.to_string());
        }
        assert_eq!(shop.json("run partition-replace")[0]["commit"], 3);
        assert_eq!(shop.sql("SELECT v FROM \"partition-replace\" ORDER BY v"), "late;tied");
        let history = shop.json("history partition-replace");
        assert_eq!(history[2]["batch_id"], "first");
        assert_eq!(history[2]["rows_written"].as_u64(), (format > 1).then_some(3));
        assert_eq!(history[0]["rows_written"], 2);
    }
}
