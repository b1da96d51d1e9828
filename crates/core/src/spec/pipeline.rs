//! A pipeline that has been read and found sound.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde_json::Value as Json;

use super::{ChecksSpec, Granularity, SourceSpec, TargetSpec};
use crate::{
    Error, Intake, Result, Strategy, StrategyPlugin,
    data::{Column, find_column, fold_name},
    error::quoted,
    sink::Select,
};

/// A plugin, its options, and the strategy that they make.
pub(super) type Configured = (&'static StrategyPlugin, Json, Arc<dyn Strategy>);

/// A source, a target and a strategy. Get one from a [`PipelineFile`](super::PipelineFile).
#[derive(Clone)]
pub struct Pipeline {
    /// Its name.
    pub name: String,
    /// The folder from which its paths start.
    pub folder: PathBuf,
    /// How its files are read.
    pub source: SourceSpec,
    /// Its checks.
    pub checks: ChecksSpec,
    pub(crate) target: TargetSpec,
    pub(crate) select: Option<Select>,
    pub(super) plugin: &'static StrategyPlugin,
    pub(super) options: Json,
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(crate) intake: Intake,
}

impl Pipeline {
    /// Its target.
    pub fn target(&self) -> &TargetSpec {
        &self.target
    }

    /// The name of its strategy.
    pub fn strategy_name(&self) -> &'static str {
        self.plugin.about().name
    }

    /// What its strategy needs of a batch.
    pub fn intake(&self) -> &Intake {
        &self.intake
    }

    /// The first key on which `other` would lay out the same table differently, if there is one.
    pub fn layout_difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (self.settings(), other.settings());
        let mut keys = ["strategy"].into_iter().chain(ours.keys().chain(theirs.keys()).map(String::as_str));
        let partitions = |spec: &TargetSpec| {
            let by = spec.partition_by.as_ref()?;
            Some((fold_name(&by.field), by.granularity.unwrap_or(Granularity::Day), by.timezone, by.range))
        };
        let is_retyped = |column: &&Column| {
            find_column(&other.target.columns, &column.name).is_some_and(|c| c.ty != column.ty)
        };
        (keys.find(|key| ours.get(*key) != theirs.get(*key)).map(quoted))
            .or_else(|| {
                (partitions(&self.target) != partitions(&other.target)).then(|| quoted("partition_by"))
            })
            .or_else(|| {
                self.target
                    .columns
                    .iter()
                    .find(is_retyped)
                    .map(|column| format!("type of {}", quoted(&column.name)))
            })
    }

    /// What gives the stored rows their meaning. It is stored, and later runs must agree with it.
    pub(crate) fn settings(&self) -> BTreeMap<String, String> {
        let mut settings = self.intake.settings.clone();
        settings.insert("strategy".into(), self.strategy_name().into());
        settings.extend(self.intake.order_by.as_deref().map(|name| ("order_by".into(), fold_name(name))));
        if self.intake.keyed {
            let mut key: Vec<String> = self.target.primary_key.iter().map(|name| fold_name(name)).collect();
            key.sort();
            settings.insert("primary_key".into(), key.join(", "));
        }
        settings
    }

    /// The same pipeline on the throw-away target `table`. An option that names someone else's table is
    /// left out, so that the copy touches nothing real.
    pub fn rehearsal(&self, table: &str) -> Result<Self> {
        let mut copy = self.clone();
        copy.target.table = table.to_owned();
        if let (true, Json::Object(options)) = (self.intake.borrowed, &mut copy.options) {
            options.retain(|_, value| *value != *self.intake.home);
            copy.strategy = (self.plugin.build)(&copy.options).map_err(Error::usage)?;
        }
        copy.intake = copy.strategy.intake(&copy.target)?;
        if copy.intake.borrowed {
            let message = format!("a test would touch the real table {}", quoted(&copy.intake.home));
            return Err(Error::usage(message));
        }
        Ok(copy)
    }
}
