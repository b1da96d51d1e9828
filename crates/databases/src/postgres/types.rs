//! PostgreSQL's types, as ours. One with no counterpart, such as an enum or an interval, is the text that it prints.

use mergeline_core::{Result, data::ColumnType, sink::Select};
use tokio_postgres::types::{Kind, Type};

use super::{
    array, binary,
    client::{Client, failed},
    numeric,
    syntax::{Postgres, cast_to_text, printed},
};
use crate::{
    field::{Encoding, Field},
    syntax::Syntax,
};

/// A column as the server describes it. A domain is described as the type beneath it.
pub(super) struct Described {
    pub name: String,
    pub ty: Type,
    /// Such as the digits of a numeric, or -1.
    pub modifier: i32,
}

pub(super) async fn describe(client: &Client, rows: &Select) -> Result<Vec<Described>> {
    let statement =
        client.prepare(&format!("SELECT * FROM {}", Postgres::relation(rows)?)).await.map_err(failed)?;
    let columns = statement.columns().iter().map(|column| Described {
        name: column.name().to_owned(),
        ty: column.type_().clone(),
        modifier: column.type_modifier(),
    });
    Ok(columns.collect())
}

/// The field for a column that is read by binary `COPY`.
pub(super) fn copied(column: &Described) -> Field {
    let text = as_printed(column);
    match column.ty {
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::JSON => text,
        Type::BYTEA => Field { encoding: Encoding::BYTES, ..text },
        Type::NUMERIC => Field { encoding: Encoding::Own(numeric::decode), ..text },
        Type::UUID | Type::JSONB => Field { conversion: Some(cast_to_text), ..text },
        _ if binary::TYPES.contains(&column.ty) => Field { encoding: Encoding::Own(binary::decode), ..text },
        _ => Field { conversion: Some(printed), ..text },
    }
}

/// The field for a column whose values come as the server prints them.
pub(super) fn as_printed(column: &Described) -> Field {
    let ty = ours(&column.ty, column.modifier);
    let encoding = match ty {
        ColumnType::Array(_) => Encoding::Own(array::decode),
        ColumnType::Bytes => Encoding::Own(array::decode_hex),
        _ => Encoding::Text,
    };
    let is_text = matches!(column.ty, Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME);
    let foreign_type = (ty == ColumnType::String && !is_text).then(|| column.ty.name().to_owned());
    Field { foreign_type, ..Field::new(&column.name, ty, encoding) }
}

fn ours(ty: &Type, modifier: i32) -> ColumnType {
    match *ty {
        Type::BOOL => ColumnType::Bool,
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => ColumnType::Int64,
        Type::FLOAT4 | Type::FLOAT8 => ColumnType::Float64,
        Type::NUMERIC => decimal(modifier),
        Type::DATE => ColumnType::Date,
        Type::TIME => ColumnType::Time,
        Type::TIMESTAMP => ColumnType::Datetime,
        Type::TIMESTAMPTZ => ColumnType::Timestamp,
        Type::BYTEA => ColumnType::Bytes,
        Type::JSON | Type::JSONB => ColumnType::Json,
        // These are not printed with commas between their items.
        Type::BOX_ARRAY | Type::INT2_VECTOR | Type::OID_VECTOR => ColumnType::String,
        _ => match ty.kind() {
            Kind::Domain(beneath) => ours(beneath, -1),
            Kind::Array(item) => match ours(item, modifier) {
                ColumnType::Array(_) => ColumnType::String,
                item => ColumnType::Array(Box::new(item)),
            },
            _ => ColumnType::String,
        },
    }
}

/// One with no measures may hold any number of digits, but seldom has more than ours. One with measures that we
/// lack is sure to, and is text.
fn decimal(modifier: i32) -> ColumnType {
    let Some(measures) = u32::try_from(modifier).ok().and_then(|modifier| modifier.checked_sub(4)) else {
        return ColumnType::Numeric;
    };
    ColumnType::decimal(measures >> 16, measures & 0xffff).unwrap_or(ColumnType::String)
}
