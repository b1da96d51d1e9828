//! SQLite's declarations of columns, in our types.

use mergeline_core::data::ColumnType;

/// The type that a declaration means, by our names and then by SQLite's rules for affinity.
pub fn declared_type(declaration: &str) -> Option<ColumnType> {
    if let Some(measures) = declaration.strip_prefix("NUMERIC BLOB(") {
        return format!("numeric({measures}").parse().ok();
    }
    // SQLite itself pays no heed to the measures in anyone else's `NUMERIC(10,2)`.
    if let Some(ty) = declaration.parse().ok().filter(|ty| !matches!(ty, ColumnType::Decimal { .. })) {
        return Some(ty);
    }
    let upper = declaration.to_uppercase();
    let rules: [(&[&str], ColumnType); 9] = [
        (&["JSON"], ColumnType::Json),
        (&["INT"], ColumnType::Int64),
        (&["CHAR", "CLOB", "TEXT", "UUID"], ColumnType::String),
        (&["NUM", "DEC", "MONEY"], ColumnType::Numeric),
        (&["BLOB", "BINARY"], ColumnType::Bytes),
        (&["REAL", "FLOA", "DOUB"], ColumnType::Float64),
        (&["BOOL"], ColumnType::Bool),
        (&["TIMESTAMP"], ColumnType::Timestamp),
        (&["DATETIME"], ColumnType::Datetime),
    ];
    rules.into_iter().find(|(words, _)| words.iter().any(|word| upper.contains(word))).map(|(_, ty)| ty)
}
