//! Plan: an operation that stops after *assemble*, and reports the script that it would have sent.

use crate::{
    Result,
    run::{
        commit::Proposal,
        report::{Outcome, Report},
    },
    sink::Sink,
};

#[tracing::instrument(skip_all)]
pub(super) async fn render(sink: &mut dyn Sink, Proposal { commit, report, .. }: Proposal) -> Result<Report> {
    let script = sink.render(&commit)?;
    Ok(Report { outcome: Outcome::Planned, script, estimated_bytes: sink.estimate(&commit).await?, ..report })
}
