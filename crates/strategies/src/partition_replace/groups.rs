//! `replace_by`: the groups that the batch has rows in are deleted, and its rows are added.
//!
//! The groups are matched by a join to the batch, so the SQL is the same for ten of them as for a million.

use mergeline_core::{
    Batch, Target,
    data::{Column, ColumnType, Value},
    plan::{Expr, JoinKind, Matching, PartitionSet, Plan, Query, Scope, Table, Tally, Write, col, lit},
};

/// The target's table. With groups, it is looked up by them and then by partition.
pub(super) fn table(target: &Target) -> Table {
    let partition = target.partitioning.iter().map(|by| &by.column.name);
    let partition =
        partition.filter(|name| !target.replace_by.is_empty() && !target.replace_by.contains(name));
    let key: Vec<String> = target.replace_by.iter().chain(partition).cloned().collect();
    target.table(&target.name).keyed_by(&key)
}

pub(super) fn replace(target: &Target, batch: &Batch) -> Plan {
    let (table, rows) = (table(target), batch.rows.clone().select(&target.columns));
    let identity = identity(target, batch);
    let mut groups = Matching::new(rows.clone().project(identity.clone()));
    groups.values = identity.iter().map(|(_, value)| value.clone()).collect();
    groups.scope = batch.partitions.clone().map_or(Scope::Everything, Scope::Partitions);

    let names: Vec<String> = identity.iter().map(|(column, _)| column.name.clone()).collect();
    let is_near = groups.scope.predicate();
    let near = is_near.iter().cloned().fold(Query::scan(&table), Query::filter);
    let near = identity.into_iter().fold(near, |rows, (column, value)| rows.with(column, value));
    let [outgoing, spared] = [JoinKind::Semi, JoinKind::Anti]
        .map(|kind| near.clone().join(kind, groups.rows.clone(), &names, None).select(&target.columns));
    let far = is_near.map(|is_near| Query::scan(&table).filter(is_near.is_not_true()));

    Plan::default()
        .write(Write::Delete(table.clone(), groups), Tally::Rows)
        .write(Write::Insert(table, rows.clone()), Tally::Rows)
        .previewed(far.into_iter().fold(spared, Query::union), outgoing, rows)
}

/// The values that the rows of one group have in common, among those in the batch's partitions.
fn identity(target: &Target, batch: &Batch) -> Vec<(Column, Expr)> {
    let mut values = Vec::new();
    for (at, column) in target.columns_among(&target.replace_by).into_iter().enumerate() {
        match batch.has_null_group {
            true => values.extend(without_null(at, &column)),
            // An index can find these.
            false => values.push((column.clone(), col(column.name))),
        }
    }
    values.extend(batch.partitions.as_ref().filter(|partitions| partitions.len() > 1).map(partition_of_row));
    values
}

/// NULL matches nothing in a join, so it is spelled as a flag and a stand-in.
fn without_null(at: usize, column: &Column) -> [(Column, Expr); 2] {
    let is_null = col(&column.name).is_null();
    // The engine's own type, such as a UUID, might not take the stand-in.
    let plain = Column::new(format!("_ml_group_{at}"), column.ty.clone());
    let (plain, value) = match (&column.ty, &column.native) {
        (ColumnType::String, Some(_)) => (plain.clone(), Expr::Cast(column.name.clone(), plain)),
        _ => (column.renamed(plain.name), col(&column.name)),
    };
    let flag = Column::new(format!("_ml_is_null_{at}"), ColumnType::Bool);
    [(plain, is_null.clone().then_else(lit(stand_in(&column.ty)), value)), (flag, is_null)]
}

/// Any value of `ty`.
fn stand_in(ty: &ColumnType) -> Value {
    ["", "0", "00:00:00", "2000-01-01"]
        .into_iter()
        .find_map(|text| Value::parse(text, ty))
        .unwrap_or(Value::Null)
}

fn partition_of_row(partitions: &PartitionSet) -> (Column, Expr) {
    let (by, name) = (partitions.partitioning(), "_ml_partition");
    match by.is_one_value_each() && !partitions.has_null() {
        true => (by.column.renamed(name), col(&by.column.name)),
        false => (Column::new(name, ColumnType::Int64), partitions.place_of_row()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, writes};

    fn matching(plan: &Plan) -> &Matching {
        let Write::Delete(_, matching) = &plan.steps[0].write else { panic!("{plan:?}") };
        matching
    }

    #[test]
    fn a_group_is_known_by_its_bare_columns_and_only_among_several_by_its_partition() {
        let fixture = Fixture::new("type: partition-replace, replace_by: v");
        assert_eq!(fixture.layout().tables[0].key, ["v", "day"]);
        let plan = fixture.load(&fixture.batch());
        assert_eq!(writes(&plan), ["delete t", "insert t"]);
        assert_eq!(matching(&plan).values, [col("v")]);
        assert_eq!(matching(&plan).scope, Scope::Partitions(fixture.batch().partitions.unwrap()));

        let plan = fixture.load(&Batch::new(&fixture.target, &["2025-03-01", "2025-03-05"]).unwrap());
        assert_eq!(matching(&plan).values, [col("v"), col("day")]);
    }

    #[test]
    fn every_type_that_can_be_a_key_has_a_stand_in() {
        let types = "string int64 float64 numeric bool date time datetime timestamp bytes";
        for ty in types.split(' ') {
            assert_ne!(stand_in(&ty.parse().unwrap()), Value::Null, "{ty}");
        }
    }
}
