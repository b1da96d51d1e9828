//! A column of texts as an Arrow array. A value is read exactly or reported, and never rounded to fit.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, PrimitiveArray,
    builder::StringBuilder,
    types::{
        ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType,
        TimestampMicrosecondType,
    },
};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};
use mergeline_core::data::{ColumnType, Value, text};

use crate::{
    nested,
    notation::{Notation, parse_day, trim},
};

/// Reads `texts` as a `ty`. Each that does not fit is passed to `misfit` with its row, and left NULL.
pub(crate) fn convert<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
    ty: &ColumnType,
    notation: &Notation,
    misfit: &mut dyn FnMut(usize, &str),
) -> ArrayRef {
    let column = Texts { texts, ty, misfit };
    let (Notation { numbers, times, .. }, scratch) = (notation, &mut String::new());
    match ty {
        ColumnType::String => column.strings(),
        ColumnType::Bool => {
            let (flags, nulls) = column.parse(text::parse_bool);
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(flags.len(), |at| flags[at]), nulls))
        }
        ColumnType::Int64 => column.primitives::<Int64Type>(|t| text::parse_int(numbers.plain(t, scratch)?)),
        ColumnType::Float64 => {
            column.primitives::<Float64Type>(|t| text::parse_float(numbers.plain(t, scratch)?))
        }
        ColumnType::Numeric => {
            column.primitives::<Decimal128Type>(|t| text::parse_numeric(numbers.plain(t, scratch)?))
        }
        &ColumnType::Decimal { precision, scale } => column.primitives::<Decimal128Type>(|t| {
            text::parse_decimal(numbers.plain(t, scratch)?, precision.into(), scale.into())
        }),
        ColumnType::Date => column.primitives::<Date32Type>(|t| parse_day(times.iso(t, scratch))),
        ColumnType::Time => column.primitives::<Time64MicrosecondType>(|t| {
            text::parse_time(t).or_else(|| text::parse_time(times.iso(t, scratch)))
        }),
        ColumnType::Datetime => {
            column.primitives::<TimestampMicrosecondType>(|t| text::parse_datetime(times.iso(t, scratch)))
        }
        ColumnType::Timestamp => column.primitives::<TimestampMicrosecondType>(|t| {
            text::parse_timestamp(times.iso(t, scratch), notation.zone)
        }),
        _ => {
            let (values, _) = column.parse(|t| nested::read(t, ty, notation).map(Some));
            ty.array(&values.iter().map(|value| value.as_ref().unwrap_or(&Value::Null)).collect::<Vec<_>>())
        }
    }
}

struct Texts<'a, I> {
    texts: I,
    ty: &'a ColumnType,
    misfit: &'a mut dyn FnMut(usize, &str),
}

impl<'t, I: ExactSizeIterator<Item = Option<&'t str>>> Texts<'_, I> {
    fn strings(self) -> ArrayRef {
        let mut builder = StringBuilder::with_capacity(self.texts.len(), self.texts.len() * 8);
        builder.extend(self.texts);
        Arc::new(builder.finish())
    }

    fn primitives<T: ArrowPrimitiveType>(self, parse: impl FnMut(&str) -> Option<T::Native>) -> ArrayRef {
        let data_type = self.ty.arrow();
        let (values, nulls) = self.parse(parse);
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type))
    }

    fn parse<T: Default>(self, mut parse: impl FnMut(&str) -> Option<T>) -> (Vec<T>, Option<NullBuffer>) {
        let mut nulls = NullBufferBuilder::new(self.texts.len());
        let values = self.texts.enumerate().map(|(row, text)| {
            let value = text.and_then(|text| parse(trim(text)));
            if let (Some(text), None) = (text, &value) {
                (self.misfit)(row, text);
            }
            nulls.append(value.is_some());
            value.unwrap_or_default()
        });
        (values.collect(), nulls.finish())
    }
}
