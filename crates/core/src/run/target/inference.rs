//! The type of a new column that nobody declared. It is kept for good, so a doubtful one gets a warning.

use super::advice::debezium_column;
use crate::{
    data::{Column, ColumnType, same_name},
    error::quoted,
    source::FoundColumn,
    spec::{Granularity, Pipeline},
};

/// The column for what the source `found`, given the part that it plays in the pipeline.
pub(super) fn infer(pipeline: &Pipeline, found: &FoundColumn) -> Column {
    if let Some(format) = pipeline.source.format_of(&found.name) {
        return Column::new(&found.name, format.column_type());
    }
    let partition = pipeline.target.partition_by.as_ref().filter(|by| same_name(&by.field, &found.name));
    let ty = match (partition, &found.ty) {
        // Text cannot be partitioned, so read the column as what it must be, and report what is not.
        (Some(by), None | Some(ColumnType::String)) => match &found.before_text {
            _ if by.range.is_some() => ColumnType::Int64,
            Some(ty @ (ColumnType::Timestamp | ColumnType::Datetime)) => ty.clone(),
            _ if by.timezone.is_some() || by.granularity == Some(Granularity::Hour) => ColumnType::Timestamp,
            _ => ColumnType::Date,
        },
        // As text, 10 would lose to 9 for good, so one odd value must not decide the type.
        (None, Some(ColumnType::String)) if is_order_by(pipeline, &found.name) => {
            found.before_text.clone().unwrap_or(ColumnType::String)
        }
        (_, ty) => ty.clone().unwrap_or(ColumnType::String),
    };
    Column::new(&found.name, ty)
}

/// Why `ty`, which was inferred for the column `found`, may be a mistake.
pub(super) fn warning(pipeline: &Pipeline, found: &FoundColumn, ty: &ColumnType) -> Option<String> {
    let is_key = pipeline.target.primary_key.iter().any(|key| same_name(key, &found.name));
    let is_group = pipeline.intake.replace_by.iter().any(|name| same_name(name, &found.name));
    let is_as_found = *ty == found.ty.clone().unwrap_or(ColumnType::String);
    if let Some(doubt) = found.doubt.as_ref().filter(|_| is_as_found) {
        return Some(format!("{} {doubt}", quoted(&found.name)));
    }
    let reason = match ty {
        ColumnType::Float64 | ColumnType::Numeric if is_key && pipeline.intake.keyed => {
            "is in the key, where 1.1 would be the same as 1.10".into()
        }
        ColumnType::Float64 | ColumnType::Numeric if is_group => {
            "is in `replace_by`, where 1.1 would be the same as 1.10".into()
        }
        // A position in a log is text of one width.
        _ if found.is_position || debezium_column(pipeline, "_position").as_ref() == Some(&found.name) => {
            return None;
        }
        ColumnType::String if is_order_by(pipeline, &found.name) => {
            format!("is the `{}`, where 10 would lose to 9", pipeline.intake.order_option)
        }
        ColumnType::String if found.ty.is_none() => "has no value yet".into(),
        ColumnType::String if !found.is_mostly_text => {
            format!("starts with {} values", found.before_text.as_ref()?)
        }
        _ => return None,
    };
    Some(format!(
        "{} {reason}, but is inferred as {ty}; declare its type if that is wrong",
        quoted(&found.name)
    ))
}

fn is_order_by(pipeline: &Pipeline, name: &str) -> bool {
    pipeline.intake.version().any(|order_by| same_name(order_by, name))
}
