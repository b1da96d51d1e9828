//! MySQL's types and values, as ours. A zero date, or a time beyond a day, keeps its text and so fits only a string.

use mergeline_core::data::{ColumnType, Value};
use mysql_async::{
    Column, Value as MyValue,
    consts::{ColumnFlags, ColumnType as MyType},
};

use crate::{
    field::{Encoding, Field, from_text},
    spool::{Cell, Writer},
};

/// The character set of bytes that are no text.
const BINARY: u16 = 63;
const UNSIGNED_64: ColumnType = ColumnType::Decimal { precision: 20, scale: 0 };

pub(super) fn field(column: &Column) -> Field {
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let ty = match column.column_type() {
        MyType::MYSQL_TYPE_LONGLONG if is_unsigned => UNSIGNED_64,
        MyType::MYSQL_TYPE_BIT => {
            let ty = if column.column_length() < 64 { ColumnType::Int64 } else { UNSIGNED_64 };
            return Field::new(column.name_str(), ty, Encoding::Own(bits));
        }
        // `BOOLEAN` is `TINYINT(1)`, which holds any number up to 127.
        MyType::MYSQL_TYPE_TINY
        | MyType::MYSQL_TYPE_SHORT
        | MyType::MYSQL_TYPE_INT24
        | MyType::MYSQL_TYPE_LONG
        | MyType::MYSQL_TYPE_LONGLONG
        | MyType::MYSQL_TYPE_YEAR => ColumnType::Int64,
        MyType::MYSQL_TYPE_FLOAT | MyType::MYSQL_TYPE_DOUBLE => ColumnType::Float64,
        MyType::MYSQL_TYPE_DECIMAL | MyType::MYSQL_TYPE_NEWDECIMAL => {
            // The length counts the point and the sign too.
            let scale = u32::from(column.decimals());
            let precision =
                column.column_length().saturating_sub(u32::from(scale > 0) + u32::from(!is_unsigned));
            let Some(ty) = ColumnType::decimal(precision, scale) else { return as_text(column, "DECIMAL") };
            ty
        }
        MyType::MYSQL_TYPE_DATE | MyType::MYSQL_TYPE_NEWDATE => ColumnType::Date,
        MyType::MYSQL_TYPE_TIME => ColumnType::Time,
        MyType::MYSQL_TYPE_DATETIME => ColumnType::Datetime,
        MyType::MYSQL_TYPE_TIMESTAMP => ColumnType::Timestamp,
        MyType::MYSQL_TYPE_JSON => ColumnType::Json,
        MyType::MYSQL_TYPE_NULL => ColumnType::String,
        _ if column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => {
            return as_text(column, "ENUM");
        }
        _ if column.character_set() == BINARY => {
            return Field::new(column.name_str(), ColumnType::Bytes, Encoding::BYTES);
        }
        _ => ColumnType::String,
    };
    Field::new(column.name_str(), ty, Encoding::Text)
}

fn as_text(column: &Column, foreign_type: &str) -> Field {
    Field {
        foreign_type: Some(foreign_type.into()),
        ..Field::new(column.name_str(), ColumnType::String, Encoding::Text)
    }
}

fn bits(cell: &[u8], ty: &ColumnType) -> Value {
    let number = cell.iter().fold(0_u64, |number, &byte| number << 8 | u64::from(byte));
    from_text(number.to_string().as_bytes(), ty)
}

pub(super) fn write(value: &MyValue, field: &Field, spool: &mut Writer) {
    match *value {
        MyValue::NULL => spool.cell(Cell::Null),
        MyValue::Bytes(ref bytes) => spool.cell(Cell::Value(bytes)),
        MyValue::Int(n) => spool.text(n),
        MyValue::UInt(n) => spool.text(n),
        MyValue::Float(x) => spool.text(format_args!("{x:e}")),
        MyValue::Double(x) => spool.text(format_args!("{x:e}")),
        MyValue::Date(year, month, day, ..) if field.ty == ColumnType::Date => {
            spool.text(format_args!("{year:04}-{month:02}-{day:02}"));
        }
        MyValue::Date(year, month, day, hour, minute, second, micros) => {
            spool.text(format_args!(
                "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}"
            ));
        }
        MyValue::Time(is_negative, days, hours, minute, second, micros) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            spool.text(format_args!("{sign}{hours:02}:{minute:02}:{second:02}.{micros:06}"));
        }
    }
}
