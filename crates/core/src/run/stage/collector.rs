//! Turns a source's chunks into batches for the staging table, and collects the facts about them.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;

use super::{
    assumed::Assumed,
    rejects::{self, Tolerance},
    rules::{Faults, Rules},
    staged::Facts,
    unique_keys::UniqueKeys,
};
use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, arrow_schema},
    partition::Partition,
    plan::{DELETED, PartitionSet, Partitioning, ROW},
    run::target::Resolved,
    source::{BadRow, Chunk},
    spec::Pipeline,
};

pub(super) struct Collector {
    target: Target,
    named: Option<PartitionSet>,
    rules: Rules,
    assumed: Vec<Assumed>,
    tolerance: Tolerance,
    /// That of the staging table.
    schema: SchemaRef,
    keys: UniqueKeys,
    facts: Facts,
}

impl Collector {
    /// Fills a staging table that has the `columns`: the target's, and any of the runner's own.
    pub(super) fn new(pipeline: &Pipeline, resolved: &Resolved, rules: Rules, columns: &[Column]) -> Self {
        let target = resolved.destination.target.clone();
        Self {
            named: resolved.named.clone(),
            assumed: Assumed::all(pipeline, resolved, &rules),
            tolerance: Tolerance::of(&pipeline.source),
            schema: arrow_schema(columns),
            keys: UniqueKeys::new(&target.columns_among(&target.key).iter().collect::<Vec<_>>()),
            facts: Facts::default(),
            target,
            rules,
        }
    }

    pub(super) fn rows_read(&self) -> u64 {
        self.facts.accepted + self.facts.rejected
    }

    pub(super) fn finish(self) -> Result<Facts> {
        self.assumed.iter().try_for_each(Assumed::check)?;
        Ok(Facts { keys_are_unique: self.keys.proves_unique(), ..self.facts })
    }

    /// The rejects and the accepted rows of a `chunk` of `file`, as far as there are any.
    pub(super) fn take(&mut self, file: &str, chunk: Chunk) -> Result<Vec<RecordBatch>> {
        let Chunk { mut rows, mut bad, absent, origin, .. } = chunk;
        for column in &mut self.assumed {
            column.see(file, &self.rules.columns, &rows, &mut bad);
        }
        let deletes = self.rules.deletes(&rows);
        let faults = self.rules.faults(&rows, &deletes);
        if rows.num_rows() > 0 && !absent.is_empty() {
            let only_deletes = deletes.count_set_bits() == rows.num_rows();
            self.rules.check_absent(&absent, only_deletes).map_err(|error| error.at(file))?;
        }
        self.note_partitions(&rows, &faults, &deletes)
            .map_err(|(row, error)| error.at(format!("{file}:{}", origin(row).line)))?;
        if !faults.is_empty() {
            let good = BooleanBuffer::collect_bool(rows.num_rows(), |row| !faults.contains_key(&row));
            rows = filter_record_batch(&rows, &BooleanArray::new(good, None)).map_err(Error::from_cause)?;
            let reported = faults.into_iter().take(if self.tolerance.quarantines() { usize::MAX } else { 1 });
            bad.extend(reported.map(|(row, reason)| BadRow::new(origin(row), reason, None)));
            bad.sort_by_key(|row| row.record.line);
        }
        self.tolerance.check(file, self.facts.rejected, &bad)?;
        self.facts.rejected += bad.len() as u64;
        let rejects = (!bad.is_empty()).then(|| rejects::staged_form(file, &bad, &self.schema));
        let accepted = (rows.num_rows() > 0).then(|| self.accept(&rows));
        rejects.into_iter().chain(accepted).collect()
    }

    /// Fails with the place of a row that lies outside the named partitions.
    fn note_partitions(
        &mut self,
        rows: &RecordBatch,
        faults: &Faults,
        deletes: &BooleanBuffer,
    ) -> Result<(), (usize, Error)> {
        let Some(by) = &self.target.partitioning else { return Ok(()) };
        let Some(at) = self.target.columns.iter().position(|column| *column == by.column) else {
            return Ok(());
        };
        // Neighbouring rows mostly share a partition, and finding one in a time zone is slow.
        let mut current = 0..0;
        for row in 0..rows.num_rows() {
            let position = Partitioning::position(&by.column.ty.value_at(rows.column(at), row));
            if faults.contains_key(&row) {
                continue;
            }
            self.facts.add_position(position);
            if position.map_or(deletes.value(row), |at| current.contains(&at)) {
                continue;
            }
            let partition = position.map_or(Partition::Null, |at| by.containing(at));
            if let Partition::Span { start, end } = partition {
                current = start..end;
            }
            self.facts.add_partition(partition, self.named.as_ref()).map_err(|error| (row, error))?;
        }
        Ok(())
    }

    fn accept(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (count, deletes) = (rows.num_rows(), self.rules.deletes(rows));
        let users = self.target.columns.iter().zip(rows.columns());
        let key = users.clone().filter(|(column, _)| self.target.key.contains(&column.name));
        self.keys.see(&key.map(|(_, array)| array).collect::<Vec<_>>());
        let mut groups = users.clone().filter(|(column, _)| self.target.replace_by.contains(&column.name));
        self.facts.has_null_group |= groups.any(|(_, array)| array.null_count() > 0);
        let numbers = self.facts.accepted as i64..self.facts.accepted as i64 + count as i64;
        self.facts.accepted += count as u64;
        self.facts.deletes += deletes.count_set_bits() as u64;

        let own = self.schema.fields()[self.target.columns.len()..].iter().map(|field| -> ArrayRef {
            match field.name().as_str() {
                DELETED => Arc::new(BooleanArray::new(deletes.clone(), None)),
                ROW => Arc::new(Int64Array::from_iter_values(numbers.clone())),
                _ => new_null_array(field.data_type(), count),
            }
        });
        let arrays = users.map(|(_, array)| array.clone()).chain(own).collect();
        RecordBatch::try_new(self.schema.clone(), arrays).map_err(Error::from_cause)
    }
}

/// The columns of a staging table for `target`. Those of the runner's that would be constant are left out.
pub(super) fn staged_columns(
    target: &Target,
    rules: &Rules,
    tolerance: Tolerance,
    numbers_rows: bool,
) -> Vec<Column> {
    let users = target.columns.iter().map(|column| (column.name.as_str(), column.ty.clone()));
    let flag = rules.delete_column().map(|_| (DELETED, ColumnType::Bool));
    let number = numbers_rows.then_some((ROW, ColumnType::Int64));
    let rejects = rejects::COLUMNS.into_iter().filter(|_| tolerance.quarantines());
    users.chain(flag).chain(number).chain(rejects).map(|(name, ty)| Column::new(name, ty)).collect()
}
