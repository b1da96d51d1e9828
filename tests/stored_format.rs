//! Stores that earlier releases wrote must open whole, and go on. See `tests/fixtures/README.md`.

use crate::shop::{Shop, root};

#[test]
fn every_stored_format_opens_and_continues() {
    let folders =
        root().join("tests/fixtures").read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir());
    let formats: Vec<String> = folders.map(|entry| entry.file_name().display().to_string()).collect();
    assert!(formats.contains(&"format-1".to_owned()));
    for format in formats {
        let shop = Shop::new();
        shop.copy(&format!("tests/fixtures/{format}"), "");
        for name in ["upsert", "append-log", "side-table-join"] {
            let stored = "1,2025-03-01,changed,2.5,2;3,2025-03-02,c,12345678901234567.123456789,1";
            assert_eq!(shop.rows(name), format!("id,day,v,amount,ver;{stored}"), "{format} {name}");
            assert_eq!(
                shop.json(&format!("run {name} --source 1.csv --batch-id first"))[0]["status"],
                "already_applied"
            );
            // Only the third file is new. Its late row meets a remembered delete, and its tie wins.
            let report = &shop.json(&format!("run {name}"))[0];
            assert_eq!([&report["rows_read"], &report["rows_rejected"]], [2, 0]);
            shop.ok(&format!("compact {name}"));
            assert_eq!(shop.rows(name), format!("id,day,v,amount,ver;{}", stored.replace("changed", "tied")));
            assert_eq!(shop.sql(&format!("SELECT line FROM \"{name}__rejects\"")), "4");
        }
        assert_eq!(shop.json("run partition-replace")[0]["commit"], 3);
        assert_eq!(shop.sql("SELECT v FROM \"partition-replace\" ORDER BY v"), "late;tied");
        assert_eq!(shop.json("history partition-replace")[2]["batch_id"], "first");
    }
}
