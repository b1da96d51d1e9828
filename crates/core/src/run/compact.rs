//! One attempt to compact.

use std::time::SystemTime;

use super::{Report, Run, commit::Draft, staged::named_partitions, stored::Stored};
use crate::{Compaction, Result, error::quoted, plan::PartitionSet, sink::Action};

impl Run<'_> {
    pub(super) async fn compact(&mut self, stored: &mut Stored, partitions: &[String]) -> Result<Report> {
        let mut report = self.report(Action::Compact);
        let Some(target) = stored.layout_digest().and(stored.target(self.pipeline)?) else {
            let (table, sink) = (quoted(&self.pipeline.target.table), self.sink.label());
            report.warnings.push(format!("{table} has not been loaded in {sink}"));
            return Ok(report);
        };
        let compaction =
            Compaction { partitions: named_partitions(&target, partitions)?, now: SystemTime::now() };
        let draft =
            Draft { plan: self.pipeline.strategy().compact(&target, &compaction)?, ..Draft::new(None) };
        if draft.plan.steps.is_empty() {
            return Ok(report);
        }
        report.partitions = compaction.partitions.as_ref().map(PartitionSet::labels).unwrap_or_default();
        self.admit(stored, &target, &[]).await?;
        self.commit(stored, Some(&target), draft, report).await
    }
}
