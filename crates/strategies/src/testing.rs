//! What the unit tests of the plans share. The rows that plans give are tested by the testkit's cases.

use std::time::{Duration, UNIX_EPOCH};

use mergeline_core::{
    Batch, Compaction, Result, Target,
    data::Column,
    plan::{Layout, Merge, Node, Plan, Query, Write},
    spec::{Pipeline, PipelineFile, Project},
};

/// When the compactions of the tests take place, in days since 1970.
pub(crate) const TODAY: u64 = 100;

/// A pipeline into the table `t`, which has the columns `id`, `day`, `v` and `ver`.
pub(crate) struct Fixture {
    pub pipeline: Pipeline,
    pub target: Target,
}

impl Fixture {
    /// With the key `id`, and partitions by `day`.
    pub(crate) fn new(strategy: &str) -> Self {
        Self::with_target("primary_key: id, partition_by: day", strategy).unwrap()
    }

    pub(crate) fn with_target(target: &str, strategy: &str) -> Result<Self> {
        let yaml = format!("source: {{table: s}}\ntarget: {{table: t, {target}}}\nstrategy: {{{strategy}}}");
        let pipeline = PipelineFile::parse(&Project::default(), "t.yaml".as_ref(), &yaml)?.pipeline()?;
        let columns = [("id", "int64"), ("day", "date"), ("v", "string"), ("ver", "int64")];
        let columns = columns.map(|(name, ty)| Column::new(name, ty.parse().unwrap()));
        Ok(Self { target: pipeline.target_with(columns.into())?, pipeline })
    }

    pub(crate) fn layout(&self) -> Layout {
        self.pipeline.strategy().layout(&self.target).unwrap()
    }

    /// A batch with no deletes, for one day if there are partitions.
    pub(crate) fn batch(&self) -> Batch {
        let days: &[&str] = if self.target.partitioning.is_some() { &["2025-03-01"] } else { &[] };
        Batch::new(&self.target, days).unwrap()
    }

    pub(crate) fn load(&self, batch: &Batch) -> Plan {
        self.pipeline.strategy().load(&self.target, batch).unwrap()
    }

    pub(crate) fn compact(&self, partitions: &[&str]) -> Result<Plan> {
        let now = UNIX_EPOCH + Duration::from_secs(TODAY * 86_400);
        self.pipeline.strategy().compact(&self.target, &Compaction::new(&self.target, partitions, now)?)
    }
}

/// Each write of `plan` in a few words, such as `merge t`.
pub(crate) fn writes(plan: &Plan) -> Vec<String> {
    plan.steps.iter().map(|step| format!("{} {}", verb(&step.write), step.write.table().name)).collect()
}

fn verb(write: &Write) -> &'static str {
    match write {
        Write::Insert(..) => "insert",
        Write::Replace(..) => "replace",
        Write::Delete(..) => "delete",
        _ => "merge",
    }
}

pub(crate) fn first_merge(plan: &Plan) -> &Merge {
    match &plan.steps[0].write {
        Write::Merge(_, merge) => merge,
        other => panic!("not a merge: {other:?}"),
    }
}

pub(crate) fn scans(query: &Query, name: &str) -> bool {
    query.reads(&|node| matches!(node, Node::Scan(table) if table.name == name))
}

pub(crate) fn names(columns: &[Column]) -> Vec<&str> {
    columns.iter().map(|column| column.name.as_str()).collect()
}
