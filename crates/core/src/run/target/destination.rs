//! A target together with the tables and views that its strategy keeps for it.

use super::{adoption::check_kinds, drift::Drift, inspect::Stored};
use crate::{
    Error, Result, Target,
    error::quoted,
    helper_name,
    plan::Layout,
    run::ledger::Tables,
    sink::{Intent, Sink},
    spec::Pipeline,
};

/// A target and its layout, which keeps to the names that are the target's.
#[derive(Clone)]
pub(in crate::run) struct Destination {
    pub target: Target,
    pub layout: Layout,
}

impl Destination {
    pub(in crate::run) fn new(pipeline: &Pipeline, target: Target) -> Result<Self> {
        let layout = pipeline.strategy().layout(&target)?;
        match fault_of(pipeline, &layout) {
            Some(fault) => Err(Error::fatal(format!("the layout of {} {fault}", pipeline.strategy_name()))),
            None => Ok(Self { target, layout }),
        }
    }

    /// How it differs from what is `stored`.
    pub(in crate::run) fn drift<'a>(&'a self, pipeline: &'a Pipeline, stored: &'a Stored) -> Drift<'a> {
        Drift { stored, layout: &self.layout, target: &self.target, intake: &pipeline.intake }
    }
}

fn fault_of(pipeline: &Pipeline, layout: &Layout) -> Option<String> {
    if let Some(name) = layout.names().find(|name| !is_allowed(pipeline, name)) {
        return Some(format!("may not use the name {}", quoted(name)));
    }
    let needed = [&pipeline.target.table, &pipeline.intake.home];
    let is_whole = needed.into_iter().all(|needed| layout.names().any(|name| name == needed));
    (!is_whole).then(|| "lacks the target's own name, or the strategy's home table".into())
}

fn is_allowed(pipeline: &Pipeline, name: &str) -> bool {
    let (target, intake) = (&pipeline.target.table, &pipeline.intake);
    match name.starts_with(&helper_name(target, "")) {
        true => Tables::of(target).all().iter().all(|table| table.name != name),
        false => name == target || (intake.borrowed && name == intake.home),
    }
}

/// Looks for the rest of the destination's relations, and refuses it if they or the sink cannot serve.
/// `needs_transaction` is as in [`Intent`].
pub(in crate::run) async fn admit(
    sink: &mut dyn Sink,
    pipeline: &Pipeline,
    stored: &Stored,
    destination: &Destination,
    needs_transaction: Vec<&'static str>,
) -> Result<Stored> {
    let stored = stored.with_layout(sink, &destination.layout).await?;
    check_kinds(&stored, &destination.layout, &destination.target)?;
    destination.drift(pipeline, &stored).check_columns()?;
    let mut layout = destination.layout.clone();
    let Tables { state, runs, files, overlap, rejects } = stored.ledger.tables.clone();
    layout.tables.extend([state, runs, files, overlap, rejects]);
    sink.admit(&Intent { layout: &layout, catalog: stored.catalog(), needs_transaction })?;
    Ok(stored)
}
