//! What an event has for a long value that PostgreSQL did not log, because it did not change.

pub(super) const UNAVAILABLE: &str = r#""__debezium_unavailable_value""#;

/// Whether `json` is [`UNAVAILABLE`], in the form that it has for some type of column.
pub(super) fn is_unavailable(json: &str) -> bool {
    const AS_BYTES: &str = r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#;
    const AS_UUID: &str = r#""b68a35a7-17ad-35b3-af2a-ae46edb4545a""#;
    const AS_HSTORE: &str = r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#;
    if !json.starts_with(['[', '{']) {
        return [UNAVAILABLE, AS_BYTES, AS_HSTORE].contains(&json);
    }
    if json.len() > 500 {
        return false;
    }
    let items: Vec<&str> = json[1..json.len() - 1].split([',', ':']).map(str::trim).collect();
    let codes = UNAVAILABLE.trim_matches('"').bytes().map(Some);
    matches!(items[..], [UNAVAILABLE | AS_BYTES | AS_UUID] | [UNAVAILABLE, UNAVAILABLE])
        || items.iter().map(|item| item.parse().ok()).eq(codes)
}

/// Whether `json`, from the row before an update, can be the long value. Unless the table has
/// `REPLICA IDENTITY FULL`, that row has NULL in its place or, where the column takes none, an empty value.
pub(super) fn is_long_value(json: &str) -> bool {
    !matches!(json, "\"\"" | "\"{}\"" | "[]" | "{}") && !is_unavailable(json)
}
