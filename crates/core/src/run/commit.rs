//! The end of every attempt: checks, then one commit with its run record.

use super::{
    Outcome, Progress, Report, Run, checks,
    drift::Drift,
    ledger::{self, BATCH_ID, LAYOUT, RUN_ID},
    migrate,
    stored::Stored,
};
use crate::{
    Batch, CrashPoint, Error, ErrorKind, Result, Target,
    error::{listed, quoted},
    plan::{Check, Expr, Layout, Plan, Query, Write, col, lit},
    sink::{Action, Commit, Intent},
};

/// What an attempt wants to commit.
pub(super) struct Draft<'a> {
    pub batch_id: Option<&'a str>,
    pub batch: Option<Batch>,
    pub plan: Plan,
    /// Checks of the staged rows, which come before the plan's.
    pub checks: Vec<Check>,
    /// Rejects and file identities.
    pub records: Vec<Write>,
    /// Columns of the run record that the report does not give.
    pub details: Vec<(&'static str, Expr)>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(batch_id: Option<&'a str>) -> Self {
        Self {
            batch_id,
            batch: None,
            plan: Plan::default(),
            checks: Vec::new(),
            records: Vec::new(),
            details: Vec::new(),
        }
    }
}

impl Run<'_> {
    /// Refuses a layout that cannot be, before any row is read for it.
    pub(super) async fn admit(
        &mut self,
        stored: &mut Stored,
        target: &Target,
        options: &[&'static str],
    ) -> Result<()> {
        let mut layout = self.layout(stored, target)?;
        stored.inspect_layout(self.sink, &layout).await?;
        migrate::check_kinds(stored, &layout, target)?;
        Drift { stored, layout: &layout, target, intake: &self.pipeline.intake }.check_columns()?;
        let ledger = &stored.ledger;
        layout.tables.extend([&ledger.state, &ledger.runs, &ledger.files, &ledger.rejects].map(Clone::clone));
        self.sink.admit(&Intent {
            layout: &layout,
            catalog: &stored.catalog,
            needs_transaction: options.to_vec(),
        })
    }

    fn layout(&self, stored: &Stored, target: &Target) -> Result<Layout> {
        let (layout, intake) = (self.pipeline.strategy().layout(target)?, &self.pipeline.intake);
        let prefix = crate::helper_name(&target.name, "");
        let is_allowed = |name: &&String| match name.starts_with(&prefix) {
            true => !stored.ledger.names().contains(name),
            false => **name == target.name || (intake.borrowed && **name == intake.home),
        };
        let intruder = layout.names().find(|name| !is_allowed(name)).cloned();
        let fault = match intruder {
            Some(name) => format!("may not use the name {}", quoted(name)),
            None if [&target.name, &intake.home].iter().all(|name| layout.names().any(|n| n == *name)) => {
                return Ok(layout);
            }
            None => "lacks the target's own name, or the strategy's home table".into(),
        };
        Err(Error::fatal(format!("the layout of {} {fault}", self.pipeline.strategy_name())))
    }

    /// Commits `draft`. Without a `target`, only the ledger is written.
    pub(super) async fn commit(
        &mut self,
        stored: &Stored,
        target: Option<&Target>,
        draft: Draft<'_>,
        mut report: Report,
    ) -> Result<Report> {
        let layout = target.map(|target| self.layout(stored, target)).transpose()?;
        let intake = &self.pipeline.intake;
        let drift =
            layout.as_ref().zip(target).map(|(layout, target)| Drift { stored, layout, target, intake });
        let explain = |error| match &drift {
            Some(drift) => drift.explain(error),
            None => error,
        };
        (self.on_progress)(Progress::Checking);
        let mut checker = checks::Checker::new(self.sink, stored, self.only_plans);
        if let Some(drift) = &drift {
            checker.run_for_layout(drift).await.map_err(explain)?;
            let warning = |name| format!("{} was dropped, and starts again empty", quoted(name));
            report.warnings.extend(drift.dropped().map(warning));
        }
        // Those checks lead to DDL, which a rival would notice. The others must be guarded.
        checker.read_tables = false;
        for check in draft.checks.iter().chain(&draft.plan.checks) {
            checker.run(check).await?;
        }
        if let Some((target, batch)) = target.zip(draft.batch.as_ref()) {
            checker.run_users(self.pipeline, target, batch, draft.plan.preview.as_ref()).await?;
        }
        let depends_on_rivals = checker.read_tables || self.pipeline.source.only_new_files;
        let commit = self.assemble(stored, layout.clone(), draft, &report, depends_on_rivals)?;

        if self.only_plans {
            report.script = self.sink.render(&commit)?;
            report.estimated_bytes = self.sink.estimate(&commit).await?;
            return Ok(Report { outcome: Outcome::Planned, ..report });
        }
        CrashPoint::Staged.reached().await;
        (self.on_progress)(Progress::Committing);
        report.outcome = Outcome::Applied;
        let receipt = loop {
            match self.sink.commit(&commit).await {
                Ok(receipt) => break receipt,
                Err(error) if error.kind() == ErrorKind::Retry => {
                    self.retries.wait(error, &self.cancel).await?
                }
                Err(error) => {
                    self.is_in_doubt |= error.kind() == ErrorKind::Unknown;
                    self.sent = Some(report);
                    return Err(explain(error));
                }
            }
        };
        CrashPoint::AfterCommit.reached().await;
        report.count(&commit.steps, &receipt);
        Ok(report)
    }

    fn check_write(&self, stored: &Stored, layout: &Layout, write: &Write) -> Result<()> {
        let name = &write.table().name;
        if !layout.tables.contains(write.table()) {
            let (strategy, name) = (self.pipeline.strategy_name(), quoted(name));
            return Err(Error::fatal(format!(
                "the plan of {strategy} writes to {name}, which is not as in its layout"
            )));
        }
        match (write, stored.catalog.get(name)) {
            (Write::Replace(..), Some(found)) if !found.dependants.is_empty() => {
                Err(Error::refused(format!(
                    "replacing rows of {} would delete or change rows of {} through a foreign key",
                    quoted(name),
                    listed(&found.dependants)
                ))
                .with_hint("use upsert, which updates rows in place, or remove the key's ON DELETE action"))
            }
            _ => Ok(()),
        }
    }

    fn assemble(
        &self,
        stored: &Stored,
        layout: Option<Layout>,
        draft: Draft<'_>,
        report: &Report,
        depends_on_rivals: bool,
    ) -> Result<Commit> {
        let Draft { batch_id, batch, plan, mut records, mut details, .. } = draft;
        let ledger = &stored.ledger;
        let digest = layout.as_ref().map(migrate::digest);
        let mut layout = layout.unwrap_or_default();
        plan.steps.iter().try_for_each(|step| self.check_write(stored, &layout, &step.write))?;
        let count = |count: u64| lit(count as i64);
        details.extend([
            ("pipeline", lit(&*self.pipeline.name)),
            ("action", lit(if report.action == Action::Load { "load" } else { "compact" })),
            (BATCH_ID, lit(batch_id)),
            ("rows_read", count(report.rows_read)),
            ("rows_rejected", count(report.rows_rejected)),
            ("partitions", count(report.partitions.len() as u64)),
            (RUN_ID, lit(&*self.id)),
            (LAYOUT, lit(digest.as_deref())),
        ]);
        records.push(ledger::record(&ledger.runs, Query::unit(), &details));
        layout.tables.extend(records.iter().map(|write| write.table().clone()));

        let since = ledger.runs_after(stored.last_run.as_ref().map_or(0, |run| run.number));
        let (is_ours, number) = (col(RUN_ID).equals(lit(&*self.id)), &ledger.runs.columns[..1]);
        let same_id = batch_id.map(|id| col(BATCH_ID).equals(lit(id)));
        let is_same_batch = Expr::Any([is_ours.clone()].into_iter().chain(same_id).collect());
        let rivals = if depends_on_rivals { since.clone() } else { since.clone().filter(is_same_batch) };
        Ok(Commit {
            run_id: self.id.clone(),
            started: std::time::Instant::now(),
            pipeline: self.pipeline.name.clone(),
            target: self.pipeline.target.table.clone(),
            action: report.action,
            partitions: batch.and_then(|batch| batch.partitions),
            names: stored.names.clone(),
            expected: stored.catalog.clone(),
            lock: ledger.lock(&stored.catalog, &self.pipeline.settings()),
            ddl: migrate::ddl(&stored.catalog, &layout, stored.layout_digest() != digest.as_deref())?,
            guards: vec![rivals.select(number)],
            steps: plan.steps,
            landed: since.filter(is_ours).select(number),
            records,
        })
    }
}
