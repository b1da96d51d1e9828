//! What a Parquet column means, which is more than its Arrow type says.

use std::{slice, sync::Arc};

use arrow_array::{Array, cast::AsArray};
use arrow_schema::{DataType, FieldRef, Fields};
use mergeline_core::data::MAX_NESTING;
use parquet::{
    basic::{ConvertedType, LogicalType, Type as Physical},
    schema::types::ColumnDescPtr,
};

use crate::{
    infer::{self, Types},
    survey::Shape,
};

#[derive(Debug)]
pub(super) enum Node {
    /// A number, a flag, a date or a time, as its Arrow type says. These types hold it.
    Plain(Types),
    /// With its precision and scale.
    Decimal(u32, u32),
    Text,
    Bytes,
    Json,
    Uuid,
    /// An instant as Spark and Hive write it: nanoseconds of the day, then the Julian day.
    Int96,
    List(Box<Node>),
    Struct(Vec<(String, Node)>),
    /// Keys and their values.
    Map(Box<Node>, Box<Node>),
    /// Only NULLs.
    Null,
    /// An interval, which no column type holds.
    Unsupported,
}

type Leaves<'a> = slice::Iter<'a, ColumnDescPtr>;

impl Node {
    /// The nodes of `fields`, whose leaves are the next of `leaves`.
    pub(super) fn fields(fields: &Fields, leaves: &mut Leaves) -> Vec<(String, Self)> {
        fields.iter().map(|field| (field.name().clone(), Self::new(field.data_type(), leaves))).collect()
    }

    fn new(ty: &DataType, leaves: &mut Leaves) -> Self {
        match ty {
            DataType::List(item) => Self::List(Box::new(Self::new(item.data_type(), leaves))),
            DataType::Map(entry, _) => match entry.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => {
                    let [key, value] = [0, 1].map(|at| Box::new(Self::new(pair[at].data_type(), leaves)));
                    Self::Map(key, value)
                }
                _ => Self::Unsupported,
            },
            DataType::Struct(fields) => Self::Struct(Self::fields(fields, leaves)),
            _ => leaves.next().map_or(Self::Unsupported, |leaf| Self::leaf(ty, leaf)),
        }
    }

    fn leaf(ty: &DataType, leaf: &ColumnDescPtr) -> Self {
        match ty {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Plain(infer::BOOL),
            DataType::UInt64 => Self::Plain(infer::NUMERIC),
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
                Self::Decimal((*precision).into(), scale.unsigned_abs().into())
            }
            _ if ty.is_integer() => Self::Plain(infer::INT | infer::NUMERIC | infer::FLOAT),
            _ if ty.is_floating() => Self::Plain(infer::FLOAT),
            DataType::Date32 => Self::Plain(infer::DATE | infer::TIMESTAMP),
            DataType::Time32(_) | DataType::Time64(_) => Self::Plain(infer::TIME),
            DataType::Timestamp(..) => Self::Plain(infer::TIMESTAMP),
            DataType::Utf8View if leaf.converted_type() == ConvertedType::JSON => Self::Json,
            DataType::Utf8View => Self::Text,
            DataType::FixedSizeBinary(12) if leaf.physical_type() == Physical::INT96 => Self::Int96,
            DataType::FixedSizeBinary(16) if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => {
                Self::Uuid
            }
            DataType::BinaryView | DataType::FixedSizeBinary(_) => Self::Bytes,
            _ => Self::Unsupported,
        }
    }

    pub(super) fn is_supported(&self) -> bool {
        match self {
            Self::List(item) => item.is_supported(),
            Self::Map(key, value) => key.is_supported() && value.is_supported(),
            Self::Struct(fields) => fields.iter().all(|(_, field)| field.is_supported()),
            other => !matches!(other, Self::Unsupported),
        }
    }

    /// The shape of its values, which lie within `depth` lists and structs.
    pub(super) fn shape(&self, depth: usize) -> Shape {
        match self {
            Self::Null | Self::Unsupported => Shape::Unknown,
            Self::Plain(types) => Shape::scalar(*types),
            Self::Decimal(precision, scale) => Shape::decimal(*precision, *scale),
            Self::Text | Self::Uuid => Shape::scalar(infer::TEXT),
            Self::Bytes => Shape::scalar(infer::BYTES),
            Self::Int96 => Shape::scalar(infer::TIMESTAMP),
            Self::List(item) if depth < MAX_NESTING => Shape::Array(Box::new(item.shape(depth + 1))),
            Self::Struct(fields) if depth < MAX_NESTING => {
                Shape::record(fields.iter().map(|(name, field)| (name.as_str(), field.shape(depth + 1))))
            }
            Self::Json | Self::Map(..) | Self::List(_) | Self::Struct(_) => Shape::Irregular,
        }
    }
}

/// `field` with views for its strings. A view shares a dictionary's long value among all rows that have it.
pub(super) fn with_views(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_views(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

/// About how many bytes `array` takes once its views are copied out.
pub(super) fn weight(array: &dyn Array) -> usize {
    let own: usize = match array.data_type() {
        DataType::Utf8View => viewed_bytes(array.as_string_view().views()),
        DataType::BinaryView => viewed_bytes(array.as_binary_view().views()),
        DataType::FixedSizeBinary(_) => array.as_fixed_size_binary().value_data().len(),
        DataType::List(_) => {
            weight_of_items(array.as_list().value_offsets(), array.as_list::<i32>().values())
        }
        DataType::Map(..) => weight_of_items(array.as_map().value_offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| weight(field)).sum(),
        _ => 0,
    };
    own + 4 * array.len()
}

/// The lowest 32 bits of a view are its value's length.
fn viewed_bytes(views: &[u128]) -> usize {
    views.iter().map(|&view| view as u32 as usize).sum()
}

/// The weight of the part of `items` that `offsets` span.
fn weight_of_items(offsets: &[i32], items: &dyn Array) -> usize {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    weight(&items.slice(start, end - start))
}
