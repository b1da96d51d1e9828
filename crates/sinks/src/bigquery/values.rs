//! The values that BigQuery would change or reject, found before they are staged.
//!
//! Each becomes a bad row with its file and line. The service would round it, or fail the whole load.

use arrow_array::Array;
use mergeline_core::data::{Column, ColumnType, Value};
use serde_json::Value as Json;

use super::schema::{item_of, value_type};

/// The rows of `array` that cannot be stored in `column`, each with the reason.
pub(super) fn check(column: &Column, is_order_by: bool, array: &dyn Array) -> Vec<(usize, String)> {
    let is_float_version = is_order_by && column.ty == ColumnType::Float64;
    if column.ty.is_comparable() && column.native.is_none() && !is_float_version {
        return Vec::new();
    }
    let mut problems = Vec::new();
    for row in 0..array.len() {
        let found = match column.ty.value_at(array, row) {
            Value::Float64(x) if is_float_version && x.is_nan() => {
                Some("is NaN, which BigQuery cannot order".into())
            }
            value => problem(column, &value),
        };
        problems.extend(found.map(|problem| (row, problem)));
    }
    problems
}

fn problem(column: &Column, value: &Value) -> Option<String> {
    match (&column.ty, value, &column.native) {
        (ColumnType::Array(_), Value::Array(items), _) if items.contains(&Value::Null) => {
            Some("has a NULL inside an array, which BigQuery cannot store".into())
        }
        (ColumnType::Array(item), Value::Array(items), _) => {
            let item = item_of(column, item);
            items.iter().find_map(|value| problem(&item, value))
        }
        (ColumnType::Struct(fields), Value::Struct(values), _) => {
            fields.iter().zip(values).find_map(|(field, (_, value))| problem(field, value))
        }
        (_, Value::Json(text), _) => json_problem(text).map(str::to_owned),
        (_, _, Some(native)) => {
            let fits = match value {
                Value::String(text) if value_type(column) == "BIGNUMERIC" => {
                    fits_bignumeric(text, &native.name)
                }
                _ => native.bounds.iter().all(|bound| bound.holds(value)),
            };
            (!fits).then(|| format!("does not fit BigQuery's {}", native.name))
        }
        _ => None,
    }
}

/// Of a decimal, the digits from the first to the last that is not 0, and how many places the point is
/// behind the start of those.
fn significant_digits(number: &str) -> Option<(String, i64)> {
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let from_first = all.trim_start_matches('0');
    let point = from_first.len() as i64 - fraction.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
    Some((from_first.trim_end_matches('0').into(), if from_first.is_empty() { 0 } else { point }))
}

fn fits_bignumeric(text: &str, type_name: &str) -> bool {
    let mut parameters = type_name.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse::<i64>().ok());
    let (precision, scale) = (parameters.next().unwrap_or(76), parameters.next().unwrap_or(38));
    significant_digits(text.trim())
        .is_some_and(|(digits, point)| point <= precision - scale && digits.len() as i64 - point <= scale)
}

/// BigQuery keeps a document's values, not its text: numbers as 64-bit integers or floats, and of
/// members with one name only the first.
fn json_problem(text: &str) -> Option<&'static str> {
    let outside_strings = without_strings(text);
    let mut numbers = (outside_strings.split(|c: char| c.is_whitespace() || "[]{},:".contains(c)))
        .filter(|token| token.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
    if !numbers.all(survives_as_number) {
        return Some("has a number with more digits than BigQuery's JSON keeps");
    }
    // Each member has one colon, and parsing keeps one member of each name.
    match serde_json::from_str(text) {
        Ok(json) if member_count(&json) == outside_strings.matches(':').count() => None,
        Ok(_) => Some("has two members of one name, of which BigQuery's JSON keeps one"),
        Err(_) => Some("is JSON that is nested too deeply or is not valid Unicode"),
    }
}

fn survives_as_number(number: &str) -> bool {
    let as_float = number.parse::<f64>().map(|float| format!("{float:e}")).unwrap_or_default();
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || significant_digits(&as_float).is_some_and(|kept| Some(kept) == significant_digits(number))
}

fn without_strings(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut outside = String::new();
    for c in json.chars() {
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        if !in_string && c != '"' {
            outside.push(c);
        }
    }
    outside
}

fn member_count(json: &Json) -> usize {
    match json {
        Json::Object(object) => object.len() + object.values().map(member_count).sum::<usize>(),
        Json::Array(items) => items.iter().map(member_count).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_kept_or_refused() {
        for kept in [r#"{"a:\"1e999\\":[1.50,-0.0,1e300,18446744073709551615,0.1],"b":{"a":true}}"#, "null"] {
            assert_eq!(json_problem(kept), None, "{kept}");
        }
        for changed in ["[1e400]", "18446744073709551617", "0.12345678901234567890", r#"{"a":1,"a":2}"#] {
            assert!(json_problem(changed).is_some(), "{changed}");
        }
    }

    #[test]
    fn a_bignumeric_is_never_rounded() {
        assert!(fits_bignumeric(&format!("-{0}.{0}000", "9".repeat(38)), "BIGNUMERIC"));
        assert!(fits_bignumeric("0.00", "BIGNUMERIC(2, 2)") && fits_bignumeric("1.25e2", "BIGNUMERIC(3, 0)"));
        for bad in ["1e-39", "1e38", "ten", ""] {
            assert!(!fits_bignumeric(bad, "BIGNUMERIC"), "{bad}");
        }
        assert!(!fits_bignumeric("1.005", "BIGNUMERIC(40, 2)"));
    }

    #[test]
    fn a_null_item_is_found_at_any_depth() {
        let column = Column::new("x", "struct<tags array<string>>".parse().unwrap());
        let [good, bad] =
            [r#"{"tags":["a"]}"#, r#"{"tags":[null]}"#].map(|json| Value::parse(json, &column.ty).unwrap());
        let found = check(&column, false, &column.ty.array(&[&good, &Value::Null, &bad]));
        assert_eq!(found.iter().map(|(row, _)| *row).collect::<Vec<_>>(), [2]);
    }
}
