//! Types as users write them: `int64`, `array<string>`, `struct<zip string, floor int64>`.

use std::{fmt, str::FromStr};

use super::{Column, ColumnType, MAX_NESTING, same_name};
use crate::{error::quoted, spec::suggest};

const SCALARS: [(&str, ColumnType); 11] = [
    ("string", ColumnType::String),
    ("int64", ColumnType::Int64),
    ("float64", ColumnType::Float64),
    ("numeric", ColumnType::Numeric),
    ("bool", ColumnType::Bool),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time),
    ("datetime", ColumnType::Datetime),
    ("timestamp", ColumnType::Timestamp),
    ("bytes", ColumnType::Bytes),
    ("json", ColumnType::Json),
];

impl ColumnType {
    /// Every type whose name is one word.
    pub fn scalars() -> impl Iterator<Item = Self> {
        SCALARS.into_iter().map(|(_, ty)| ty)
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "numeric({precision},{scale})"),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Struct(fields) => {
                let fields: Vec<String> = (fields.iter())
                    .map(|Column { name, ty, .. }| match !name.is_empty() && name.chars().all(is_word) {
                        true => format!("{name} {ty}"),
                        false => format!("`{}` {ty}", name.replace('`', "``")),
                    })
                    .collect();
                write!(f, "struct<{}>", fields.join(", "))
            }
            scalar => f.write_str(SCALARS.iter().find(|(_, ty)| ty == scalar).map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text };
        let ty = parser.ty(0)?;
        match parser.rest.trim() {
            "" => Ok(ty),
            rest => Err(format!("unexpected {} after the type {ty}", quoted(rest))),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn ty(&mut self, depth: usize) -> Result<ColumnType, String> {
        if depth > MAX_NESTING {
            return Err(format!("a type may nest at most {MAX_NESTING} deep"));
        }
        let word = self.word().to_lowercase();
        let ty = match word.as_str() {
            "numeric" if self.eat('(') => {
                let limits =
                    "give 1 to 38 digits, and how many of them follow the point, as in numeric(38,18)";
                return self.decimal().ok_or_else(|| limits.into());
            }
            "array" => {
                self.expect('<')?;
                match self.ty(depth + 1)? {
                    ColumnType::Array(_) => return Err("an array cannot hold arrays; use json".into()),
                    item => ColumnType::Array(Box::new(item)),
                }
            }
            "struct" => {
                self.expect('<')?;
                let mut fields: Vec<Column> = Vec::new();
                while fields.is_empty() || self.eat(',') {
                    let name = self.field_name()?;
                    if fields.iter().any(|field| same_name(&field.name, &name)) {
                        return Err(format!("the struct has two fields named {}", quoted(name)));
                    }
                    self.eat(':');
                    fields.push(Column::new(name, self.ty(depth + 1)?));
                }
                ColumnType::Struct(fields)
            }
            _ => {
                let scalar = SCALARS.iter().find(|(name, _)| *name == word).map(|(_, ty)| ty.clone());
                return scalar.ok_or_else(|| {
                    format!(
                        "unknown type {}; {}",
                        quoted(&word),
                        suggest(&word, SCALARS.map(|(name, _)| name))
                    )
                });
            }
        };
        self.expect('>').map(|()| ty)
    }

    /// What follows `numeric(`.
    fn decimal(&mut self) -> Option<ColumnType> {
        let precision = self.word().parse().ok()?;
        let scale = if self.eat(',') { self.word().parse().ok()? } else { 0 };
        ColumnType::decimal(precision, scale).filter(|_| self.eat(')'))
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn field_name(&mut self) -> Result<String, String> {
        if !self.eat('`') {
            let word = self.word();
            return if word.is_empty() {
                Err("a struct's field needs a name".into())
            } else {
                Ok(word.into())
            };
        }
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once('`').ok_or("a field name's backtick never closes")?;
            name.push_str(part);
            self.rest = rest.strip_prefix('`').unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Ok(name);
            }
            name.push('`');
        }
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), String> {
        let hint = "as in array<string> or struct<zip string, floor int64>";
        if self.eat(symbol) { Ok(()) } else { Err(format!("the type lacks a `{symbol}`, {hint}")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back() {
        for name in ["int64", "array<struct<a string, `b ``c` array<date>>>", "struct<品名 json>"] {
            assert_eq!(name.to_uppercase().parse::<ColumnType>().unwrap().to_string().to_lowercase(), name);
        }
    }

    #[test]
    fn mistakes_are_explained() {
        let error = |text: &str| text.parse::<ColumnType>().unwrap_err();
        assert!(error("integer").contains("did you mean `int64`"));
        assert!(error("array<array<bool>>").contains("cannot hold arrays"));
        assert!(error("struct<a bool").contains("lacks a `>`"));
        assert!(error(&"struct<a ".repeat(10_000)).contains("at most 15 deep"));
    }
}
