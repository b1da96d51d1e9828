//! "Did you mean": the valid name that is nearest to a wrong one, by spelling or by what other tools call it.

use crate::error::{listed, quoted};

/// What dbt, dlt, Sling and SQL engines call things, and what we do.
const OTHER_TOOLS: &[(&[&str], &str)] = &[
    (&["primary_key", "unique_key", "merge_key", "key", "keys"], "target.primary_key"),
    (&["write_disposition", "incremental_strategy", "materialized", "mode"], "strategy"),
    (&["merge", "incremental", "delete+insert", "delete-insert", "merge_upsert"], "upsert"),
    (&["insert_overwrite", "microbatch", "backfill"], "partition-replace"),
    (&["overwrite", "truncate", "truncate-insert", "full-refresh", "full_refresh"], "replace"),
    (&["insert", "insert_only"], "append"),
    (&["snapshot", "history", "scd", "scd_type_2"], "scd2"),
    (&["order_by", "update_key", "dedup_sort", "updated_at", "cursor", "sequence_by"], "strategy.order_by"),
    (&["delete_column", "hard_delete", "hard_deletes"], "strategy.delete_column"),
    (&["invalidate_hard_deletes"], "strategy.delete_missing"),
    (&["object", "alias", "table_name"], "target.table"),
    (&["stream"], "source.path"),
    (&["schema_contract"], "target.on_schema_change"),
    (&["sync_all_columns", "evolve"], "append_new_columns"),
    (&["tests", "data_tests"], "checks"),
    (&["int", "integer", "bigint", "smallint", "long"], "int64"),
    (&["float", "double", "real"], "float64"),
    (&["decimal", "number", "bignumeric"], "numeric"),
    (&["text", "varchar", "char", "str"], "string"),
    (&["blob", "bytea", "binary"], "bytes"),
];

/// Advice for someone who wrote `wrong`: "did you mean …?", or what the choices are.
pub fn suggest(wrong: &str, valid: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
    advice(translated_among(wrong, &valid).or_else(|| spelled_like(wrong, &valid)), &valid)
}

pub(super) fn advice(nearest: Option<&str>, valid: &[String]) -> String {
    match nearest {
        Some(name) => format!("did you mean {}?", quoted(name)),
        None if valid.is_empty() => "there is none to choose from".into(),
        None if valid.len() > 20 => format!("expected one such as {}", listed(&valid[..3])),
        None => format!("expected one of {}", listed(valid)),
    }
}

/// For a YAML key, unlike a value or a column, a key of another section is worth naming too.
pub(super) fn nearest_key<'a>(wrong: &str, valid: &'a [String]) -> Option<&'a str> {
    translated_among(wrong, valid)
        .or_else(|| scd2_clock(wrong, valid))
        .or(translated(wrong).filter(|ours| ours.contains('.') || *ours == "strategy"))
        .or_else(|| spelled_like(wrong, valid))
}

/// What the keyed strategies call `order_by`, scd2 calls `changed_at`.
fn scd2_clock<'a>(wrong: &str, valid: &'a [String]) -> Option<&'a str> {
    let is_order = translated(wrong) == Some("strategy.order_by");
    valid.iter().map(String::as_str).find(|name| is_order && *name == "changed_at")
}

fn translated(wrong: &str) -> Option<&'static str> {
    let entry =
        OTHER_TOOLS.iter().find(|(theirs, _)| theirs.iter().any(|word| word.eq_ignore_ascii_case(wrong)));
    entry.map(|(_, ours)| *ours)
}

fn translated_among<'a>(wrong: &str, valid: &'a [String]) -> Option<&'a str> {
    let ours = translated(wrong)?.rsplit('.').next()?;
    valid.iter().map(String::as_str).find(|name| *name == ours)
}

fn spelled_like<'a>(wrong: &str, valid: &'a [String]) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(200).collect();
    let scored = valid.iter().map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name.as_str()));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_is_pointed_to_another_section() {
        assert_eq!(suggest("updated_at", ["id", "Updated At"]), "did you mean `Updated At`?");
        assert_eq!(suggest("merge", ["append-log", "upsert"]), "did you mean `upsert`?");
        assert_eq!(nearest_key("updated_at", &["table".into()]), Some("strategy.order_by"));
    }
}
