//! The nearest valid name.

use crate::error::{listed, quoted};

/// What dbt, dlt, Sling and SQL engines call things, and what we do.
const OTHER_TOOLS: &[(&[&str], &str)] = &[
    (&["primary_key", "unique_key", "merge_key", "key", "keys"], "target.primary_key"),
    (&["write_disposition", "incremental_strategy", "materialized", "mode"], "strategy"),
    (&["merge", "incremental", "delete+insert", "delete-insert", "merge_upsert"], "upsert"),
    (&["insert_overwrite", "microbatch", "replace", "overwrite", "backfill"], "partition-replace"),
    (&["append", "snapshot"], "append-log"),
    (&["order_by", "update_key", "dedup_sort", "updated_at", "cursor", "sequence_by"], "strategy.order_by"),
    (&["delete_column", "hard_delete", "hard_deletes"], "strategy.delete_column"),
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
    match nearest(wrong, &valid) {
        Some(name) => format!("did you mean {}?", quoted(name)),
        None if valid.is_empty() => "there is none to choose from".into(),
        None if valid.len() > 20 => format!("expected one such as {}", listed(&valid[..3])),
        None => format!("expected one of {}", listed(&valid)),
    }
}

pub(super) fn nearest<'a>(wrong: &str, valid: &'a [String]) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(200).collect();
    let mut translations = OTHER_TOOLS.iter().filter(|(theirs, _)| theirs.contains(&wrong.as_str()));
    let translated = translations.next().map(|(_, ours)| *ours);
    let here = |ours: &str| valid.iter().find(|name| ours.rsplit('.').next() == Some(name));
    if let Some(name) = translated.and_then(here) {
        return Some(name);
    }
    let scored = valid.iter().map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name.as_str()));
    let spelled = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    // A key of another section is worth naming; a value of another key is not.
    translated.filter(|ours| ours.contains('.') || *ours == "strategy").or(spelled.map(|(_, name)| name))
}
