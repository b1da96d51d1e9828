//! One attempt to apply a batch.

use std::{collections::BTreeSet, sync::Arc};

use xxhash_rust::xxh3::xxh3_128;

use super::{
    Outcome, Report, Run, columns,
    commit::Draft,
    files::Sorter,
    ledger::{self, BATCH_ID, DIGEST},
    screen::Screen,
    stored::Stored,
};
use crate::{
    Batch, Error, Result, Target,
    data::{Column, Value, find_column},
    error::{listed, quoted},
    partition::Partition,
    plan::{Check, PartitionSet, Query, RESERVED_PREFIX, Write, col, lit},
    sink::{Action, Select},
    source::{FileIdentity, FoundColumn, ReadRequest, Source},
    spec::OnBadRow,
};

/// A request to apply one batch.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Load {
    /// The batch's files. Without them, the pipeline's `table:` or `sql:` is read.
    pub files: Option<Arc<dyn Source>>,
    /// Exactly the partitions to replace, by their start.
    pub partitions: Vec<String>,
    /// Makes the run safe to repeat: a batch id applies once.
    pub batch_id: Option<String>,
    /// With `only_new_files`, loads a file that has changed since it was loaded, instead of refusing it.
    pub reload_changed: bool,
}

/// A batch in the sink, and what was learned of it on the way.
pub(super) struct Staged {
    pub rows: Query,
    pub rejects: Option<Write>,
    /// What only the sink can tell of the rows.
    pub checks: Vec<Check>,
    pub accepted: u64,
    pub rejected: u64,
    pub has_deletes: bool,
    pub keys_are_unique: bool,
    pub partitions: BTreeSet<Partition>,
    /// What identifies the content, if only the sink can tell.
    pub digest: Option<String>,
}

impl Staged {
    pub(super) fn of(rows: Query) -> Self {
        let partitions = BTreeSet::new();
        Self {
            rows,
            rejects: None,
            checks: Vec::new(),
            accepted: 0,
            rejected: 0,
            has_deletes: false,
            keys_are_unique: false,
            partitions,
            digest: None,
        }
    }
}

/// Where the rows are before they are staged as a batch.
enum Origin {
    Files(Arc<dyn Source>, ReadRequest),
    Snapshot(Query),
}

/// A batch whose columns are known, but whose rows have not been looked at.
struct Opened {
    origin: Origin,
    found: Vec<FoundColumn>,
    /// For the run record.
    description: String,
    digest: Option<String>,
    /// The files to remember as loaded.
    new_files: Vec<FileIdentity>,
}

impl Run<'_> {
    pub(super) async fn load(&mut self, stored: &mut Stored, load: &Load) -> Result<Report> {
        let (pipeline, mut report) = (self.pipeline, self.report(Action::Load));
        self.check_request(stored, load)?;
        let old_columns = stored.columns(pipeline);
        let identities = self.identify(load).await?;
        let digest =
            content_digest(identities.iter().map(|file| &file.digest), load).filter(|_| load.files.is_some());
        if self.was_applied(stored, load, digest.as_deref(), &mut report).await? {
            return Ok(report);
        }
        let Some(opened) = self.open(stored, load, old_columns.as_deref(), identities, digest).await? else {
            return Ok(report);
        };
        if opened.found.is_empty() && old_columns.is_none() {
            super::checks::min_rows(pipeline, 0)?;
            report.warnings.push("the batch is empty, so nothing changed".into());
            return Ok(report);
        }

        let new_columns =
            columns::resolve(pipeline, old_columns.as_deref(), &opened.found, &mut report.warnings)?;
        let mut target =
            columns::target(pipeline, new_columns).map_err(|error| error.at(&opened.description))?;
        self.admit(stored, &target, &self.needs_transaction(load)).await?;
        let named = named_partitions(&target, &load.partitions)?;
        if let Some(named) = &named {
            columns::check_header(&opened.found, named.partitioning())
                .map_err(|error| error.at(&opened.description))?;
        }
        let mut staged = self.stage(stored, opened.origin, &target, named.clone()).await?;
        let digest = opened.digest.or_else(|| content_digest(&staged.digest, load));
        if staged.digest.is_some() && self.was_applied(stored, load, digest.as_deref(), &mut report).await? {
            return Ok(report);
        }
        super::checks::min_rows(pipeline, staged.accepted)?;
        (report.rows_read, report.rows_rejected) = (staged.accepted + staged.rejected, staged.rejected);

        let mut draft = Draft::new(load.batch_id.as_deref());
        draft.records.extend(staged.rejects.take());
        draft.checks = std::mem::take(&mut staged.checks);
        draft.records.extend(self.remember_files(stored, &opened.new_files).await?);
        draft.details = vec![("source", lit(opened.description.as_str())), (DIGEST, lit(digest.as_deref()))];
        if staged.rejected > 0 {
            report.warnings.push(format!(
                "{} bad row(s) go to {}",
                staged.rejected,
                quoted(&stored.ledger.rejects.name)
            ));
        }

        // Without rows there is nothing to infer a type from, so no column is added on a guess.
        let is_typed = |column: &Column| find_column(&pipeline.target.columns, &column.name).is_some();
        let has_table = staged.accepted > 0 || old_columns.is_some() || target.columns.iter().all(is_typed);
        match &old_columns {
            Some(old) if staged.accepted == 0 => target = columns::target(pipeline, old.clone())?,
            Some(old) => report.warnings.extend(target.columns[old.len()..].iter().map(|column| {
                format!("new column {} ({}) in {}", quoted(&column.name), column.ty, quoted(&target.name))
            })),
            None => {}
        }
        let empties_partitions = named.is_some() && staged.rejected == 0 && has_table;
        if staged.accepted > 0 || empties_partitions {
            let batch = batch(&target, staged, named);
            report.partitions = batch.partitions.as_ref().map(PartitionSet::labels).unwrap_or_default();
            draft.plan = pipeline.strategy.load(&target, &batch)?;
            draft.batch = Some(batch);
        } else {
            report.warnings.push("the batch has no rows to apply, so no row changed".into());
            let creates_table = has_table && old_columns.is_none();
            if !creates_table && draft.records.is_empty() && load.batch_id.is_none() {
                return Ok(report);
            }
        }
        let mut report = self.commit(stored, has_table.then_some(&target), draft, report).await?;
        let is_unkeyed_landing = pipeline.source.only_new_files && !pipeline.intake.keyed;
        if let Some(rows) = report.rows_deleted.filter(|&rows| rows > 0 && is_unkeyed_landing) {
            report.warnings.push(format!(
                "the new files replaced {rows} row(s) of earlier files, which are not read again"
            ));
        }
        Ok(report)
    }

    fn check_request(&self, stored: &Stored, load: &Load) -> Result<()> {
        let intake = &self.pipeline.intake;
        if !load.partitions.is_empty() && !intake.named_partitions {
            return Err(Error::usage(format!(
                "{} takes no --partition on a load",
                self.pipeline.strategy_name()
            ))
            .with_hint("it changes the keys in the batch, wherever they are"));
        }
        if load.batch_id.as_ref().is_some_and(|id| id.is_empty() || id.contains('\0')) {
            return Err(Error::usage("a batch id may not be empty or hold a NUL character"));
        }
        let relies_on_records = load.batch_id.is_some() || self.pipeline.source.only_new_files;
        match stored.columns(self.pipeline) {
            None if intake.borrowed => {
                Err(Error::refused(format!("there is no table {}", quoted(&intake.home)))
                    .with_hint("create it, or remove the strategy's option that names it"))
            }
            None if relies_on_records && stored.layout_digest().is_some() => Err(Error::refused(format!(
                "{} is gone, but its records of loaded batches and files remain",
                quoted(&intake.home)
            ))
            .with_hint(format!("restore it or, {}", stored.how_to_start_over(&[])))),
            _ => Ok(()),
        }
    }

    fn needs_transaction(&self, load: &Load) -> Vec<&'static str> {
        let source = &self.pipeline.source;
        let options = [
            ("--batch-id", load.batch_id.is_some()),
            ("only_new_files", source.only_new_files),
            ("on_bad_row: quarantine", source.on_bad_row == OnBadRow::Quarantine),
        ];
        options.into_iter().filter_map(|(option, is_used)| is_used.then_some(option)).collect()
    }

    /// Hashes the files, if anything depends on what they hold.
    async fn identify(&self, load: &Load) -> Result<Vec<FileIdentity>> {
        let is_needed = load.batch_id.is_some() || self.pipeline.source.only_new_files;
        let Some(source) = load.files.clone().filter(|_| is_needed) else { return Ok(Vec::new()) };
        let cancel = self.cancel.clone();
        blocking(move || {
            let identify =
                |file| if cancel.is_cancelled() { Err(Error::interrupted()) } else { source.identify(file) };
            (0..source.names().len()).map(identify).collect()
        })
        .await
    }

    async fn was_applied(
        &mut self,
        stored: &Stored,
        load: &Load,
        digest: Option<&str>,
        report: &mut Report,
    ) -> Result<bool> {
        let (Some(id), Some(digest)) = (&load.batch_id, digest) else { return Ok(false) };
        let Some(earlier) = stored.find_run(self.sink, BATCH_ID, id).await? else { return Ok(false) };
        if earlier.digest.as_deref() != Some(digest) {
            let message = format!(
                "the batch id {} was applied in commit {}, with other content",
                quoted(id),
                earlier.number
            );
            return Err(Error::refused(message).with_hint("give a corrected batch a new id"));
        }
        (report.outcome, report.commit) = (Outcome::AlreadyApplied, Some(earlier.number));
        Ok(true)
    }

    /// Finds the batch's columns. `None` if there is no new file.
    async fn open(
        &mut self,
        stored: &Stored,
        load: &Load,
        old_columns: Option<&[Column]>,
        identities: Vec<FileIdentity>,
        digest: Option<String>,
    ) -> Result<Option<Opened>> {
        let pipeline = self.pipeline;
        let source = match (&load.files, &pipeline.select) {
            (Some(source), _) => source.clone(),
            (None, None) => {
                return Err(Error::usage("the pipeline reads files, but the load was given none"));
            }
            (None, Some(select)) => {
                let (rows, found) = self.snapshot(select).await?;
                let description =
                    if let Select::Table(name) = select { name.clone() } else { "source.sql".into() };
                return Ok(Some(Opened {
                    origin: Origin::Snapshot(rows),
                    found,
                    description,
                    digest,
                    new_files: vec![],
                }));
            }
        };
        let names = source.names();
        let (files, new_files): (Vec<usize>, _) = match pipeline.source.only_new_files {
            true => self.new_files(stored, load, &names, identities).await?.into_iter().unzip(),
            false => ((0..names.len()).collect(), Vec::new()),
        };
        let description = match files[..] {
            [] => return Ok(None),
            [only] => names[only].clone(),
            [first, ..] => format!("{} and {} more", names[first], files.len() - 1),
        };
        let header_names = match &pipeline.target.partition_by {
            Some(by) if !pipeline.intake.keyed => vec![by.field.clone()],
            _ => pipeline.target.primary_key.clone(),
        };
        let columns = columns::known(pipeline, old_columns);
        let request = ReadRequest { files, columns, header_names, cancel: self.cancel.clone() };
        let origin = Origin::Files(source.clone(), request.clone());
        let found = blocking(move || source.survey(&request)).await?;
        Ok(Some(Opened { origin, found, description, digest, new_files }))
    }

    async fn new_files(
        &mut self,
        stored: &Stored,
        load: &Load,
        names: &[String],
        identities: Vec<FileIdentity>,
    ) -> Result<Vec<(usize, FileIdentity)>> {
        let loaded = match stored.catalog.contains_key(&stored.ledger.files.name) {
            true => stored.ledger.loaded_files(self.sink).await?,
            false => Default::default(),
        };
        let mut files: Vec<_> = identities.into_iter().enumerate().collect();
        files.retain(|(_, file)| loaded.get(&file.path) != Some(&file.digest));
        let changed: Vec<_> = files
            .iter()
            .filter(|(_, file)| loaded.contains_key(&file.path))
            .map(|(at, _)| &names[*at])
            .collect();
        if changed.is_empty() || load.reload_changed {
            return Ok(files);
        }
        Err(Error::refused(format!(
            "files have changed since they were loaded: {}",
            listed(changed.iter().take(10))
        ))
        .with_hint("load each again with --source FILE, or move it out of the way"))
    }

    async fn remember_files(&mut self, stored: &Stored, files: &[FileIdentity]) -> Result<Option<Write>> {
        if files.is_empty() {
            return Ok(None);
        }
        let table = &stored.ledger.files;
        let rows: Vec<_> =
            files.iter().map(|file| vec![Value::from(&*file.path), Value::from(&*file.digest)]).collect();
        let staged = self.stage_rows("files", &table.columns[1..], &rows).await?;
        Ok(Some(ledger::record(table, staged, &[("path", col("path")), (DIGEST, col(DIGEST))])))
    }

    async fn stage(
        &mut self,
        stored: &Stored,
        origin: Origin,
        target: &Target,
        named: Option<PartitionSet>,
    ) -> Result<Staged> {
        let not_null = stored.catalog.get(&self.pipeline.intake.home).map_or(&[][..], |home| &home.not_null);
        let screen = Screen::new(self.pipeline, target, not_null, self.sink.value_check())?;
        match origin {
            Origin::Snapshot(rows) => self.stage_snapshot(rows, target, &screen, named.as_ref()).await,
            Origin::Files(source, request) => {
                let sorter = Sorter::new(self.pipeline, target, screen, named);
                self.stage_files(source, request, sorter, &stored.ledger.rejects).await
            }
        }
    }
}

fn batch(target: &Target, staged: Staged, named: Option<PartitionSet>) -> Batch {
    let own = staged.rows.columns().iter().filter(|column| column.name.starts_with(RESERVED_PREFIX));
    let columns: Vec<Column> = target.columns.iter().chain(own).cloned().collect();
    Batch {
        rows: staged.rows.select(&columns),
        // A named partition may only look empty because its rows were rejected.
        partitions: named
            .filter(|_| staged.rejected == 0)
            .or_else(|| Some(PartitionSet::new(target.partitioning.as_ref()?, staged.partitions))),
        has_deletes: staged.has_deletes,
        keys_are_unique: staged.keys_are_unique,
    }
}

/// What a batch id stands for: the content, and the partitions that it was to replace. It is stored.
fn content_digest<'a>(parts: impl IntoIterator<Item = &'a String>, load: &'a Load) -> Option<String> {
    load.batch_id.as_ref()?;
    let partitions: BTreeSet<&String> = load.partitions.iter().collect();
    let text: String = parts.into_iter().chain(partitions).map(|part| format!("{part}\n")).collect();
    Some(format!("{:032x}", xxh3_128(text.as_bytes())))
}

pub(super) fn named_partitions(target: &Target, names: &[String]) -> Result<Option<PartitionSet>> {
    match &target.partitioning {
        _ if names.is_empty() => Ok(None),
        Some(by) => Ok(Some(PartitionSet::new(
            by,
            names.iter().map(|name| by.named(name)).collect::<Result<Vec<_>>>()?,
        ))),
        None => Err(Error::usage("--partition needs `target.partition_by`")),
    }
}

/// Refuses a row that lies outside the partitions that the user named.
pub(super) fn stray_partition(named: Option<&PartitionSet>, partition: Partition) -> Result<()> {
    let Some(named) = named.filter(|named| !named.members.contains(&partition)) else { return Ok(()) };
    let (by, label) = (quoted(&named.partitioning().column.name), named.partitioning().label(partition));
    Err(Error::refused(format!(
        "by its {by}, a row lies in the partition {label}, which --partition does not name"
    ))
    .with_hint(format!("add --partition {label}, or remove the row")))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::fatal)?
}
