//! Stages a batch of files: the source's chunks are screened, counted and streamed to the sink.

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;

use super::{
    Progress, Run, columns,
    keys::KeyWatch,
    ledger,
    screen::Screen,
    staged::{Staged, stray_partition},
};
use crate::{
    Error, Result, Target,
    data::{Column, ColumnType, Row, Value, arrow_schema, record_batch},
    error::quoted,
    partition::Partition,
    plan::{Check, DELETED, Expr, PartitionSet, Partitioning, Query, ROW, Table, col, lit},
    source::{BadRow, Chunk, ReadRequest, Source},
    spec::{OnBadRow, Pipeline},
};

/// Rejects share the batch's staging table, so one stream carries both. Each of these columns fills the
/// rejects table's column of its name without the prefix.
const REJECT_COLUMNS: [(&str, ColumnType); 4] = [
    ("_ml_file", ColumnType::String),
    ("_ml_line", ColumnType::Int64),
    ("_ml_reason", ColumnType::String),
    ("_ml_record", ColumnType::String),
];

/// Chunks in flight: enough to keep the source and the sink busy at once.
const CHUNKS_AHEAD: usize = 4;

impl Run<'_> {
    pub(super) async fn stage_files(
        &mut self,
        source: Arc<dyn Source>,
        mut request: ReadRequest,
        mut sorter: Sorter,
        rejects: &Table,
    ) -> Result<Staged> {
        request.columns = sorter.screen.columns.clone();
        let (name, columns) = (self.staging_name("batch"), sorter.staged_columns());
        let (sender, mut batches) = tokio::sync::mpsc::channel(CHUNKS_AHEAD);
        let on_progress = self.on_progress.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let (names, schema) = (source.names(), arrow_schema(&sorter.staged_columns()));
            let read = source.read(&request, &mut |chunk| {
                let file = &names[chunk.file];
                for batch in sorter.sort(file, chunk, &schema)? {
                    sender
                        .blocking_send(Ok(batch))
                        .map_err(|_| Error::fatal("the sink stopped taking rows"))?;
                }
                on_progress(Progress::Reading(sorter.accepted + sorter.rejected));
                Ok(())
            });
            read.map(|()| sorter).inspect_err(|error| drop(sender.blocking_send(Err(error.clone()))))
        });
        let staging = match self.only_plans {
            true => {
                while batches.recv().await.is_some() {}
                Ok(())
            }
            false => self.sink.stage(&name, &columns, batches).await,
        };
        let sorter = reading.await.map_err(Error::fatal)?;
        staging?;
        Ok(sorter?.finish(Query::staged(name, &columns), rejects))
    }

    /// Stages a few rows of the runner's own.
    pub(super) async fn stage_rows(&mut self, role: &str, columns: &[Column], rows: &[Row]) -> Result<Query> {
        let name = self.staging_name(role);
        if !self.only_plans {
            let (sender, batches) = tokio::sync::mpsc::channel(1);
            sender.send(record_batch(columns, rows)).await.map_err(Error::fatal)?;
            drop(sender);
            self.sink.stage(&name, columns, batches).await?;
        }
        Ok(Query::staged(name, columns))
    }

    pub(super) fn staging_name(&self, role: &str) -> String {
        format!("_ml_{role}_{}", uuid::Uuid::new_v4().simple())
    }
}

/// Sorts a source's rows into accepted and rejected ones, and learns what the strategy is told of them.
pub(super) struct Sorter {
    pipeline: Pipeline,
    target: Target,
    screen: Screen,
    named: Option<PartitionSet>,
    keys: KeyWatch,
    partitions: BTreeSet<Partition>,
    accepted: u64,
    rejected: u64,
    deletes: u64,
}

impl Sorter {
    pub(super) fn new(
        pipeline: &Pipeline,
        target: &Target,
        screen: Screen,
        named: Option<PartitionSet>,
    ) -> Self {
        let key: Vec<&Column> = target.key_columns().collect();
        let (pipeline, keys, target) = (pipeline.clone(), KeyWatch::new(&key), target.clone());
        Self {
            pipeline,
            target,
            screen,
            named,
            keys,
            partitions: BTreeSet::new(),
            accepted: 0,
            rejected: 0,
            deletes: 0,
        }
    }

    fn quarantines(&self) -> bool {
        self.pipeline.source.on_bad_row == OnBadRow::Quarantine
    }

    fn staged_columns(&self) -> Vec<Column> {
        let users = self.target.columns.iter().map(|column| Column::new(&column.name, column.ty.clone()));
        let flag = self.screen.flag().map(|_| (DELETED, ColumnType::Bool));
        let row = self.pipeline.intake.keyed.then_some((ROW, ColumnType::Int64));
        let own =
            flag.into_iter().chain(row).chain(REJECT_COLUMNS.into_iter().filter(|_| self.quarantines()));
        users.chain(own.map(|(name, ty)| Column::new(name, ty))).collect()
    }

    fn sort(&mut self, file: &str, chunk: Chunk, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let Chunk { mut rows, mut bad, absent, origin, .. } = chunk;
        if rows.num_rows() > 0 && !absent.is_empty() {
            let only_deletes = self.screen.deletes(&rows).count_set_bits() == rows.num_rows();
            columns::check_absent(&self.pipeline, &self.target, &absent, only_deletes)
                .map_err(|e| e.at(file))?;
        }
        let faults = self.screen.faults(&rows);
        let deletes = self.screen.deletes(&rows);
        self.see_partitions(&rows, |row| faults.contains_key(&row), &deletes)
            .map_err(|(row, error)| error.at(format!("{file}:{}", origin(row).line)))?;
        if !faults.is_empty() {
            let good = BooleanBuffer::collect_bool(rows.num_rows(), |row| !faults.contains_key(&row));
            rows = filter_record_batch(&rows, &BooleanArray::new(good, None)).map_err(Error::fatal)?;
            let reported = if self.quarantines() { usize::MAX } else { 1 };
            let faults = faults.into_iter().take(reported);
            bad.extend(faults.map(|(row, reason)| BadRow::new(origin(row), reason, None)));
            bad.sort_by_key(|row| row.record.line);
        }
        let batches = [self.reject(file, &bad, schema)?, self.accept(&rows, schema)?];
        Ok(batches.into_iter().filter(|batch| batch.num_rows() > 0).collect())
    }

    fn see_partitions(
        &mut self,
        rows: &RecordBatch,
        is_bad: impl Fn(usize) -> bool,
        deletes: &BooleanBuffer,
    ) -> Result<(), (usize, Error)> {
        let Some(by) = &self.target.partitioning else { return Ok(()) };
        let Some(values) = rows.column_by_name(&by.column.name) else { return Ok(()) };
        // Neighbouring rows mostly share a partition, and finding one in a time zone is slow.
        let mut current = 0..0;
        for row in 0..rows.num_rows() {
            let position = Partitioning::position(&by.column.ty.value_at(values, row));
            if position.map_or(deletes.value(row), |at| current.contains(&at)) || is_bad(row) {
                continue;
            }
            let partition = position.map_or(Partition::Null, |at| by.containing(at));
            if let Partition::Span { start, end } = partition {
                current = start..end;
            }
            if self.partitions.insert(partition) {
                stray_partition(self.named.as_ref(), partition).map_err(|error| (row, error))?;
            }
        }
        Ok(())
    }

    fn accept(&mut self, rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let (count, deletes) = (rows.num_rows(), self.screen.deletes(rows));
        let fields = rows.schema_ref().fields().iter().zip(rows.columns());
        let key: Vec<_> =
            fields.filter(|(field, _)| self.target.key.contains(field.name())).map(|(_, a)| a).collect();
        self.keys.see(&key);
        let numbers = self.accepted as i64..self.accepted as i64 + count as i64;
        self.accepted += count as u64;
        self.deletes += deletes.count_set_bits() as u64;
        let users = self.target.columns.len();
        let own = schema.fields()[users..].iter().map(|field| -> ArrayRef {
            match field.name().as_str() {
                DELETED => Arc::new(BooleanArray::new(deletes.clone(), None)),
                ROW => Arc::new(Int64Array::from_iter_values(numbers.clone())),
                _ => new_null_array(field.data_type(), count),
            }
        });
        let arrays = rows.columns()[..users].iter().cloned().chain(own).collect();
        RecordBatch::try_new(schema.clone(), arrays).map_err(Error::fatal)
    }

    fn reject(&mut self, file: &str, bad: &[BadRow], schema: &SchemaRef) -> Result<RecordBatch> {
        let allowed =
            if self.quarantines() { self.pipeline.source.max_bad_rows.unwrap_or(u64::MAX) } else { 0 };
        let room = usize::try_from(allowed - self.rejected).unwrap_or(usize::MAX);
        if let Some(BadRow { record, reason, hint }) = bad.get(room) {
            let error = Error::refused(reason).at(format!("{file}:{}", record.line));
            return Err(match self.quarantines() {
                true => error
                    .at(format!("more than {allowed} bad rows (`max_bad_rows`); the first too many is at")),
                false => error
                    .with_hint(hint.as_deref().unwrap_or("mend the row, or set `on_bad_row: quarantine`")),
            });
        }
        if bad.is_empty() {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        self.rejected += bad.len() as u64;
        // Not every sink can store a NUL, and a reject must never be the reason that a batch fails.
        let text = |text: &str| Value::String(text.replace('\0', "\u{2400}"));
        let rows: Vec<Row> = (bad.iter())
            .map(|row| {
                vec![
                    text(file),
                    Value::Int64(row.record.line as i64),
                    text(&row.reason),
                    text(&row.record.raw),
                ]
            })
            .collect();
        let details = record_batch(&REJECT_COLUMNS.map(|(name, ty)| Column::new(name, ty)), &rows)?;
        let others = schema.fields()[..schema.fields().len() - REJECT_COLUMNS.len()].iter();
        let nulls = others.map(|field| new_null_array(field.data_type(), bad.len()));
        RecordBatch::try_new(schema.clone(), nulls.chain(details.columns().iter().cloned()).collect())
            .map_err(Error::fatal)
    }

    fn finish(self, staged: Query, rejects: &Table) -> Staged {
        let is_accepted = col(REJECT_COLUMNS[0].0).is_null();
        let details = REJECT_COLUMNS.map(|(name, _)| (name.trim_start_matches("_ml_"), col(name)));
        let rejects = ledger::record(rejects, staged.clone().filter(!is_accepted.clone()), &details);
        let users = self.target.columns.iter().map(|column| match column.native {
            Some(_) => (column.clone(), Expr::Cast(column.name.clone(), column.clone())),
            None => (column.clone(), col(&column.name)),
        });
        let own = [
            (Column::new(DELETED, ColumnType::Bool), self.screen.flag().map_or(lit(false), |_| col(DELETED))),
            (Column::new(ROW, ColumnType::Int64), if self.pipeline.intake.keyed { col(ROW) } else { lit(0) }),
        ];
        let accepted = if self.rejected > 0 { staged.filter(is_accepted) } else { staged };
        // Bounds do not reach into a struct, so the engine is asked whether its fields would be rounded.
        let is_nested = |column: &&Column| {
            column.native.is_some() && matches!(column.ty, ColumnType::Struct(_) | ColumnType::Array(_))
        };
        let fits = |column: &Column| {
            let misfits = accepted.clone().filter(Expr::Misfit(column.name.clone(), column.clone()));
            let problem = format!("values of {} do not fit the table's type", quoted(&column.name));
            Check::new(
                problem,
                "mend them, or widen the column",
                misfits.select(&[Column::new(&column.name, column.ty.clone())]),
            )
        };
        Staged {
            checks: self.target.columns.iter().filter(is_nested).map(fits).collect(),
            rows: accepted.project(users.chain(own)),
            rejects: (self.rejected > 0).then_some(rejects),
            accepted: self.accepted,
            rejected: self.rejected,
            has_deletes: self.deletes > 0,
            keys_are_unique: self.keys.proves_unique(),
            partitions: self.partitions,
            digest: None,
        }
    }
}
