//! Which columns a target has: the table's first, then declared ones, then inferred ones.

use std::collections::HashMap;

use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, find_column, fold_name, same_name},
    error::{listed, quoted},
    plan::{Partitioning, RESERVED_PREFIX},
    source::FoundColumn,
    spec::{Granularity, OnMissingColumn, OnSchemaChange, Pipeline, suggest},
};

/// The columns whose types are settled before the batch is looked at, the delete column included.
pub(super) fn known(pipeline: &Pipeline, stored: Option<&[Column]>) -> Vec<Column> {
    let mut known = stored.unwrap_or_default().to_vec();
    let flag = pipeline.intake.delete_column.iter().map(|name| Column::new(name, ColumnType::Bool));
    for column in flag.chain(pipeline.target.columns.iter().cloned()) {
        if find_column(&known, &column.name).is_none() {
            known.push(column);
        }
    }
    known
}

/// The user's columns once this batch is applied.
pub(super) fn resolve(
    pipeline: &Pipeline,
    stored: Option<&[Column]>,
    found: &[FoundColumn],
    warnings: &mut Vec<String>,
) -> Result<Vec<Column>> {
    let (spec, intake) = (&pipeline.target, &pipeline.intake);
    let (in_table, declared) = (by_name(stored.unwrap_or_default()), by_name(&spec.columns));
    let is_flag = |name: &str| intake.delete_column.as_ref().is_some_and(|flag| same_name(flag, name));
    let mut new: Vec<Column> = (found.iter())
        .filter(|column| !is_flag(&column.name) && !in_table.contains_key(&fold_name(&column.name)))
        .map(|column| {
            declared.get(&fold_name(&column.name)).map_or_else(|| inferred(pipeline, column), |&c| c.clone())
        })
        .collect();

    if stored.is_none() || spec.on_schema_change != OnSchemaChange::Ignore {
        check_flag(pipeline, found, &new)?;
        warnings.extend(
            new.iter()
                .filter(|column| !declared.contains_key(&fold_name(&column.name)))
                .filter_map(|column| doubt(pipeline, found, column)),
        );
    }
    let Some(stored) = stored else {
        let absent =
            spec.columns.iter().filter(|c| !is_flag(&c.name) && find_column(&new, &c.name).is_none());
        new.extend(absent.cloned().collect::<Vec<_>>());
        return check_names(pipeline, &new).map(|()| new);
    };
    for column in &spec.columns {
        if let Some(kept) = in_table.get(&fold_name(&column.name)).filter(|kept| kept.ty != column.ty) {
            let (name, declared, kept) = (quoted(&column.name), &column.ty, &kept.ty);
            warnings.push(format!("{name} is declared as {declared}, but the table's type, {kept}, stays"));
        }
    }
    if let Some(flag) =
        stored.iter().find(|c| is_flag(&c.name) && !declared.contains_key(&fold_name(&c.name)))
    {
        warnings.push(format!(
            "the `delete_column` {} is also stored, and rows that were flagged before it was named stay; \
             delete those, then declare the column or drop it",
            quoted(&flag.name)
        ));
    }
    if spec.on_schema_change == OnSchemaChange::Ignore {
        new.clear();
    }
    if !new.is_empty() && (intake.borrowed || spec.on_schema_change == OnSchemaChange::Fail) {
        let table = quoted(if intake.borrowed { &intake.home } else { &spec.table });
        let message =
            format!("the batch has columns that {table} lacks: {}", listed(new.iter().map(|c| &c.name)));
        return Err(Error::refused(message).with_hint(match intake.borrowed {
            true => "add them to that table yourself, or set `on_schema_change: ignore`",
            false => "set `on_schema_change` to `append_new_columns` or `ignore`",
        }));
    }
    check_names(pipeline, &new).map(|()| [stored, &new].concat())
}

fn by_name(columns: &[Column]) -> HashMap<String, &Column> {
    columns.iter().map(|column| (fold_name(&column.name), column)).collect()
}

fn inferred(pipeline: &Pipeline, found: &FoundColumn) -> Column {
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

fn is_order_by(pipeline: &Pipeline, name: &str) -> bool {
    pipeline.intake.order_by.as_ref().is_some_and(|order_by| same_name(order_by, name))
}

/// Why the type that was inferred for a new `column`, and which it then keeps, may be a mistake.
fn doubt(pipeline: &Pipeline, found: &[FoundColumn], column: &Column) -> Option<String> {
    let source = || found.iter().find(|found| found.name == column.name);
    let is_key = pipeline.target.primary_key.iter().any(|key| same_name(key, &column.name));
    let reason = match column.ty {
        ColumnType::Float64 | ColumnType::Numeric if is_key && pipeline.intake.keyed => {
            "is in the key, where 1.1 would be the same as 1.10".into()
        }
        ColumnType::String if is_order_by(pipeline, &column.name) => {
            "is the `order_by`, where 10 would lose to 9".into()
        }
        ColumnType::String if source()?.ty.is_none() => "has no value yet".into(),
        ColumnType::String if source()?.is_mostly_text => return None,
        ColumnType::String => format!("starts with {} values", source()?.before_text.as_ref()?),
        _ => return None,
    };
    Some(format!(
        "{} {reason}, but is inferred as {}; declare its type if that is wrong",
        quoted(&column.name),
        column.ty
    ))
}

/// A batch may lack the delete column, so a misspelt one would turn its deletes into rows unnoticed.
fn check_flag(pipeline: &Pipeline, found: &[FoundColumn], new: &[Column]) -> Result<()> {
    let is_absent = |flag: &&String| !found.iter().any(|column| same_name(&column.name, flag));
    let Some(flag) = pipeline.intake.delete_column.as_ref().filter(is_absent) else { return Ok(()) };
    let is_undeclared = |column: &&Column| find_column(&pipeline.target.columns, &column.name).is_none();
    let is_alike = |column: &&Column| strsim::jaro_winkler(&fold_name(flag), &fold_name(&column.name)) > 0.8;
    match new.iter().filter(|column| column.ty == ColumnType::Bool).filter(is_undeclared).find(is_alike) {
        Some(alike) => Err(Error::refused(format!(
            "`delete_column` names {}, which the batch lacks; did you mean {}?",
            quoted(flag),
            quoted(&alike.name)
        ))
        .with_hint("correct the name or, if that is an ordinary column, declare it under `target.columns`")),
        None => Ok(()),
    }
}

fn check_names(pipeline: &Pipeline, new: &[Column]) -> Result<()> {
    for Column { name, .. } in new {
        let reason = if fold_name(name).starts_with(RESERVED_PREFIX) {
            format!("names that start with {RESERVED_PREFIX} are Mergeline's")
        } else if pipeline.intake.own_columns.iter().any(|own| same_name(own, name)) {
            format!("{} keeps a column of that name", pipeline.strategy_name())
        } else if name.is_empty() || name.contains('\0') {
            "a name may not be empty or hold a NUL character".into()
        } else {
            continue;
        };
        let error = Error::refused(format!("cannot add the column {}: {reason}", quoted(name)));
        return Err(error.with_hint("rename it in the source"));
    }
    Ok(())
}

/// The column that an option of the pipeline names.
pub(super) fn named<'a>(columns: &'a [Column], option: &str, name: &str) -> Result<&'a Column> {
    find_column(columns, name).ok_or_else(|| {
        let advice = suggest(name, columns.iter().map(|column| &column.name));
        Error::refused(format!("`{option}` names {}, but there is no such column; {advice}", quoted(name)))
    })
}

/// The pipeline's target, with its options bound to `columns`.
pub(super) fn target(pipeline: &Pipeline, columns: Vec<Column>) -> Result<Target> {
    let (spec, intake) = (&pipeline.target, &pipeline.intake);
    let comparable = |option: &str, name: &String| match named(&columns, option, name)? {
        column if column.ty.is_comparable() => Ok(column.name.clone()),
        Column { name, ty, .. } => Err(Error::refused(format!(
            "`{option}` names {}, whose type {ty} cannot be compared",
            quoted(name)
        ))
        .with_hint("choose a column that is not json, an array or a struct")),
    };
    let each =
        |option, names: &[String]| names.iter().map(|name| comparable(option, name)).collect::<Result<_>>();
    let partitioning = (spec.partition_by.as_ref())
        .map(|by| Partitioning::new(by, named(&columns, "partition_by", &by.field)?.clone()));
    Ok(Target {
        name: spec.table.clone(),
        key: if intake.keyed { each("primary_key", &spec.primary_key)? } else { Vec::new() },
        order_by: intake.order_by.as_ref().map(|name| comparable("order_by", name)).transpose()?,
        partitioning: partitioning.transpose()?,
        cluster_by: spec.cluster_by.as_ref().map(|names| each("cluster_by", names)).transpose()?,
        columns,
    })
}

/// The columns that no row may leave NULL, each with the reason.
pub(super) fn required(pipeline: &Pipeline, target: &Target) -> Result<Vec<(String, String)>> {
    let mut required: Vec<_> =
        target.key.iter().map(|name| (name.clone(), "it is in the primary key".into())).collect();
    required.extend(target.order_by.clone().map(|name| (name, "it is the `order_by`".into())));
    for name in &pipeline.intake.required {
        let reason = format!("{} needs it in every row here, also in a delete", pipeline.strategy_name());
        required.push((named(&target.columns, "strategy", name)?.name.clone(), reason));
    }
    Ok(required)
}

/// Refuses a batch, or one file of it, that lacks columns which it must have.
pub(super) fn check_absent(
    pipeline: &Pipeline,
    target: &Target,
    absent: &[String],
    only_deletes: bool,
) -> Result<()> {
    if let Some((name, reason)) = required(pipeline, target)?.iter().find(|(name, _)| absent.contains(name)) {
        return Err(Error::refused(format!("the column {} is missing, but {reason}", quoted(name))));
    }
    let is_flag =
        |name: &String| pipeline.intake.delete_column.as_ref().is_some_and(|flag| same_name(flag, name));
    let missing: Vec<&String> = absent.iter().filter(|name| !is_flag(name)).collect();
    let may_lack = pipeline.intake.sparse || pipeline.target.on_missing_column == OnMissingColumn::FillNull;
    if missing.is_empty() || only_deletes || may_lack {
        return Ok(());
    }
    Err(Error::refused(format!("the batch lacks columns of {}: {}", quoted(&target.name), listed(missing)))
        .with_hint("add them, or set `on_missing_column: fill_null` to store NULL in them"))
}

/// Refuses a source that lacks the partition column. With no rows, it would empty the named partitions.
pub(super) fn check_header(found: &[FoundColumn], by: &Partitioning) -> Result<()> {
    if found.is_empty() || found.iter().any(|column| same_name(&column.name, &by.column.name)) {
        return Ok(());
    }
    Err(Error::refused(format!("the partition column {} is missing", quoted(&by.column.name)))
        .with_hint("even a batch that empties a partition needs its header"))
}
