//! One attempt to apply a batch.

use std::sync::Arc;

use super::{
    Report, Run, checks, columns,
    commit::Draft,
    files::Sorter,
    ledger::DIGEST,
    once::content_digest,
    origin::Origin,
    screen::Screen,
    staged::{Staged, batch, named_partitions},
    stored::Stored,
};
use crate::{
    Error, Result, Target,
    data::{Column, find_column},
    error::quoted,
    plan::{PartitionSet, lit},
    sink::Action,
    source::Source,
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
        if !opened.new_files.is_empty()
            && stored.commits > 0
            && !stored.catalog.contains_key(&stored.ledger.files.name)
        {
            let files = quoted(&stored.ledger.files.name);
            report
                .warnings
                .push(format!("there is no {files} to say which files were loaded, so all count as new"));
        }
        if opened.found.is_empty() && old_columns.is_none() {
            checks::min_rows(pipeline, 0)?;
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
        checks::min_rows(pipeline, staged.accepted)?;
        (report.rows_read, report.rows_rejected) = (staged.accepted + staged.rejected, staged.rejected);

        let mut draft = Draft::new(load.batch_id.as_deref());
        draft.records.extend(staged.rejects.take());
        draft.checks = std::mem::take(&mut staged.checks);
        draft.records.extend(self.remember_files(stored, &opened.new_files).await?);
        draft.details = vec![("source", lit(opened.description.as_str())), (DIGEST, lit(digest.as_deref()))];
        if staged.rejected > 0 {
            let (count, table) = (staged.rejected, quoted(&stored.ledger.rejects.name));
            let advice = match pipeline.intake.named_partitions {
                true => "; once they are mended, load their whole partitions again, and not them alone",
                false => "",
            };
            report.warnings.push(format!("{count} bad row(s) go to {table}{advice}"));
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
            draft.plan = pipeline.strategy().load(&target, &batch)?;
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
        let table = &self.pipeline.target.table;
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
            .with_hint(format!(
                "restore it or, to start over, drop what is left of `{table}` and every `{table}__*` table"
            ))),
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
