//! DuckDB's types, as `DESCRIBE` prints them, and ours.

use mergeline_core::data::{Bound, Column, ColumnType};

pub fn name(ty: &ColumnType) -> String {
    match ty {
        ColumnType::Int64 => "BIGINT".into(),
        ColumnType::Float64 => "DOUBLE".into(),
        ColumnType::Numeric => "DECIMAL(38,9)".into(),
        ColumnType::Decimal { precision, scale } => format!("DECIMAL({precision},{scale})"),
        ColumnType::Bool => "BOOLEAN".into(),
        ColumnType::Date => "DATE".into(),
        ColumnType::Time => "TIME".into(),
        ColumnType::Datetime => "TIMESTAMP".into(),
        ColumnType::Timestamp => "TIMESTAMP WITH TIME ZONE".into(),
        ColumnType::Bytes => "BLOB".into(),
        ColumnType::Json => "JSON".into(),
        ColumnType::Array(item) => format!("{}[]", name(item)),
        ColumnType::Struct(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|f| format!("\"{}\" {}", f.name.replace('"', "\"\""), name(&f.ty)))
                .collect();
            format!("STRUCT({})", fields.join(", "))
        }
        _ => "VARCHAR".into(),
    }
}

/// The column `name` of DuckDB's type `native`. A type with no counterpart, such as an enum, travels as text.
pub fn column(name: String, native: &str) -> Column {
    let (ty, bounds) = parse(native).unwrap_or((ColumnType::String, Vec::new()));
    let is_usual = self::name(&ty).replace('"', "") == native.replace('"', "");
    if is_usual { Column::new(name, ty) } else { Column::new(name, ty).with_native(native, bounds) }
}

/// A column of a query's result, in a type that shows it without rounding.
pub fn for_display(column: &Column) -> Column {
    match &column.native {
        // It is what `sum` gives for integers, which are numbers in JSON.
        Some(native) if native.name == "HUGEINT" => Column::new(&column.name, ColumnType::Int64),
        _ => Column::new(&column.name, column.ty.clone()),
    }
}

fn parse(native: &str) -> Option<(ColumnType, Vec<Bound>)> {
    if let Some(item) = native.strip_suffix("[]") {
        let (item, bounds) = parse(item).filter(|(item, _)| !matches!(item, ColumnType::Array(_)))?;
        return Some((ColumnType::Array(Box::new(item)), bounds));
    }
    if let Some(fields) = arguments(native, "STRUCT(") {
        return Some((
            ColumnType::Struct(split_fields(fields).map(field).collect::<Option<_>>()?),
            Vec::new(),
        ));
    }
    if let Some((precision, scale)) = arguments(native, "DECIMAL(").and_then(|both| both.split_once(',')) {
        return Some(ColumnType::of_stored_decimal(precision.parse().ok()?, scale.parse().ok()?));
    }
    Some(match native {
        "TINYINT" => integer(i8::MIN.into(), i8::MAX.into()),
        "SMALLINT" => integer(i16::MIN.into(), i16::MAX.into()),
        "INTEGER" => integer(i32::MIN.into(), i32::MAX.into()),
        "UTINYINT" => integer(0, u8::MAX.into()),
        "USMALLINT" => integer(0, u16::MAX.into()),
        "UINTEGER" => integer(0, u32::MAX.into()),
        "UBIGINT" => integer(0, i64::MAX),
        "HUGEINT" | "UHUGEINT" => (ColumnType::Numeric, vec![Bound::Decimal(38, 0)]),
        "UUID" => (ColumnType::String, vec![Bound::Uuid]),
        "FLOAT" => (ColumnType::Float64, vec![Bound::Float32]),
        "TIMESTAMP_S" => (ColumnType::Datetime, vec![Bound::SecondDigits(0)]),
        "TIMESTAMP_MS" => (ColumnType::Datetime, vec![Bound::SecondDigits(3)]),
        "TIMESTAMP_NS" => (ColumnType::Datetime, Vec::new()),
        _ => (ColumnType::scalars().find(|ty| name(ty) == native)?, Vec::new()),
    })
}

fn arguments<'a>(native: &'a str, prefix: &str) -> Option<&'a str> {
    native.strip_prefix(prefix)?.strip_suffix(')')
}

fn integer(min: i64, max: i64) -> (ColumnType, Vec<Bound>) {
    (ColumnType::Int64, vec![Bound::Integer(min, max)])
}

/// Splits at the commas that are inside neither quotes nor parentheses.
fn split_fields(fields: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0, false);
    fields.split(move |c| {
        is_quoted ^= c == '"';
        depth += i32::from(c == '(' && !is_quoted) - i32::from(c == ')' && !is_quoted);
        c == ',' && depth == 0 && !is_quoted
    })
}

fn field(text: &str) -> Option<Column> {
    let (text, mut is_quoted) = (text.trim(), false);
    let (name, ty) = text.split_once(|c| {
        is_quoted ^= c == '"';
        c == ' ' && !is_quoted
    })?;
    let name =
        name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name).replace("\"\"", "\"");
    Some(Column::new(name, parse(ty).map_or(ColumnType::String, |(ty, _)| ty)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_types_read_back() {
        let found = column("c".into(), r#"STRUCT(n DECIMAL(38,9), "a, ""b" TIMESTAMP WITH TIME ZONE[])[]"#);
        assert_eq!(
            found,
            Column::new("c", "array<struct<n numeric, `a, \"b` array<timestamp>>>".parse().unwrap())
        );
        assert_eq!(
            column("id".into(), "UUID"),
            Column::new("id", ColumnType::String).with_native("UUID", vec![Bound::Uuid])
        );
    }
}
