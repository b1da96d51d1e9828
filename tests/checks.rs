//! The user's checks, on batches that are too large for a quadratic query.

use crate::shop::{KEYED, Shop, on_local_sinks};

on_local_sinks!(a_unique_value_is_found_again_among_many);

fn a_unique_value_is_found_again_among_many(shop: &Shop) {
    let first: String = (0..20_000).map(|n| format!(";{n},{n}")).collect();
    let second: String = (10_000..30_000).map(|n| format!(";{n},{n}")).collect();
    for (t, strategy) in ["a", "b", "c"].into_iter().zip(KEYED) {
        let source = format!("source: {{path: {t}.csv, on_bad_row: quarantine}}");
        let target = format!("target: {{table: {t}, primary_key: id}}");
        let checks = "checks: {unique: [id, mail]}";
        shop.write(&format!("{t}.yaml"), format!("{source}\n{target}\nstrategy: {strategy}\n{checks}"));
        shop.load(t, &format!("id,mail{first}")).exits(0, &[]);
        shop.load(t, &format!("id,mail{second};bad,0;30000,7"))
            .exits(1, &["`unique` failed for `mail`", "mail=7,"]);
    }
}
