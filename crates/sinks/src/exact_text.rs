//! Whether an engine's cast from text keeps the value, on DuckDB and PostgreSQL.
//!
//! Both round away digits that a type has no room for, and guess at `01/02/2025`. So the text must have a
//! plain shape, and its digits must be those of the converted value: the rules by which a file is read.

use mergeline_core::data::{Column, ColumnType};
use mergeline_sql::Dialect;

const NUMBER: &str = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?";
const NOT_FINITE: &str = "[+-]?([iI][nN][fF]|[nN][aA][nN])[a-zA-Z]*";
/// Shorter integers are all exact as floats.
const LONG_INTEGER: &str = "[+-]?[0-9]{16,}";
const DATE: &str = "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}";
const TIME: &str = "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?( ?[aApP][mM])?";
const ZONE: &str = " ?[a-zA-Z+-].*";

/// What the tests need beyond the SQL that the two engines share.
pub(crate) trait TextTests: Dialect {
    /// Whether the regular expression `pattern` matches somewhere in `text`.
    fn finds(&self, text: &str, pattern: &str) -> String;

    /// Whether the float `value` is exactly the integer that `text` spells.
    fn is_same_integer(&self, text: &str, value: &str) -> String;

    /// Whether an item or a field of `value` is not what `text` says. `ty` is an array or a struct.
    fn changes_a_part(&self, text: &str, value: &str, ty: &ColumnType) -> String;
}

/// [`Dialect::text_misfit`].
pub(crate) fn misfit(dialect: &impl TextTests, sql: &str, from: &Column, to: &Column) -> Option<String> {
    let text = dialect.cast(sql, from, &Column::new("", ColumnType::String));
    let value = dialect.try_cast(sql, from, to);
    // Any other text type, such as `varchar(3)` or an enum, must give back the text that it got.
    let is_respelled = to.ty != ColumnType::String || dialect.column_type(to).eq_ignore_ascii_case("uuid");
    is_respelled.then(|| changes(dialect, &text, &value, &to.ty))
}

/// Whether `value`, the `ty` that was made from `text`, is not what `text` says. It is never NULL, and
/// `value` is not evaluated for text of the wrong shape.
pub(crate) fn changes(dialect: &impl TextTests, text: &str, value: &str, ty: &ColumnType) -> String {
    let written = dialect.as_text(value);
    let is_changed = match ty {
        ColumnType::Int64 | ColumnType::Numeric | ColumnType::Decimal { .. } => {
            format!("{} <> {}", digits(text), digits(&written))
        }
        ColumnType::Float64 => changes_float(dialect, text, value),
        ColumnType::Time | ColumnType::Datetime | ColumnType::Timestamp => {
            format!("{} <> {}", fraction(text), fraction(&written))
        }
        ColumnType::Array(_) | ColumnType::Struct(_) => dialect.changes_a_part(text, value, ty),
        _ => "FALSE".into(),
    };
    let is_misshapen =
        shape(ty).map(|shape| format!(" WHEN NOT {} THEN TRUE", is_all(dialect, text, &shape)));
    format!(
        "CASE WHEN {text} IS NULL THEN FALSE{} WHEN {value} IS NULL THEN TRUE ELSE COALESCE({is_changed}, TRUE) END",
        is_misshapen.unwrap_or_default()
    )
}

fn shape(ty: &ColumnType) -> Option<String> {
    Some(match ty {
        ColumnType::Int64 | ColumnType::Numeric | ColumnType::Decimal { .. } => NUMBER.into(),
        ColumnType::Float64 => format!("{NUMBER}|{NOT_FINITE}"),
        ColumnType::Date => DATE.into(),
        ColumnType::Time => TIME.into(),
        ColumnType::Datetime => format!("{DATE}([Tt ]{TIME})?"),
        ColumnType::Timestamp => format!("{DATE}([Tt ]{TIME}({ZONE})?)?"),
        _ => return None,
    })
}

/// A fraction may become the nearest float. An integer may not, and no number may become zero or infinite,
/// or lose more to a single-precision column.
fn changes_float(dialect: &impl TextTests, text: &str, value: &str) -> String {
    let (written, double) = (dialect.as_text(value), dialect.type_name(&ColumnType::Float64));
    format!(
        "CASE WHEN {is_not_finite} THEN FALSE WHEN {became_infinite} THEN TRUE \
         WHEN {digits} = {written_digits} THEN FALSE WHEN {value} = 0 THEN TRUE \
         WHEN CAST({text} AS {double}) NOT IN (CAST({value} AS {double}), CAST({written} AS {double})) THEN TRUE \
         WHEN {is_long_integer} THEN NOT {is_same_integer} ELSE FALSE END",
        is_not_finite = is_all(dialect, text, NOT_FINITE),
        became_infinite = is_all(dialect, &written, NOT_FINITE),
        digits = digits(text),
        written_digits = digits(&written),
        is_long_integer = is_all(dialect, text, LONG_INTEGER),
        is_same_integer = dialect.is_same_integer(text, value),
    )
}

fn is_all(dialect: &impl TextTests, text: &str, pattern: &str) -> String {
    dialect.finds(text, &format!("^[[:space:]]*({pattern})[[:space:]]*$"))
}

/// A number's significant digits. Rounding always changes them, and another notation never does.
fn digits(text: &str) -> String {
    format!("trim(regexp_replace({text}, '[eE].*|[^0-9eE]', '', 'g'), '0')")
}

/// The digits of a time's fraction of a second, without trailing zeros.
fn fraction(text: &str) -> String {
    let after_point = format!("regexp_replace({text}, '^[^:]*(:[0-9]+)*', '')");
    format!("rtrim(regexp_replace({after_point}, '[^.0-9].*', ''), '.0')")
}
