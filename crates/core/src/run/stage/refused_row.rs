//! Finds the line of a row that the database refuses only at the commit, for a constraint or a type of its own.
//!
//! The batch is staged again with its rows numbered. Commits of ever smaller ranges of them are then tried
//! and rolled back, which costs about two commits in all, and nothing unless a batch fails.

use std::{ops::Range, sync::Arc};

use super::{rules::Rules, stream};
use crate::{
    Batch, Error, ErrorKind, Result,
    plan::{ROW, col, lit},
    run::{
        context::{Run, blocking},
        open::{Opened, Unstaged},
        target::Resolved,
    },
    sink::{Commit, Sink},
    source::{ReadRequest, Source, read_checked},
};

/// The `error` of `commit` with the file and line of its cause, if one row alone is refused.
pub(in crate::run) async fn locate_refused_row(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    opened: &Opened,
    resolved: &Resolved,
    commit: &Commit,
    error: Error,
) -> Error {
    let Unstaged::Outside(source, request) = &opened.rows else { return error };
    if error.kind() != ErrorKind::Refused || !sink.abilities().rolls_back {
        return error;
    }
    match search(run, sink, source, request, resolved, commit, &error).await {
        Ok(found) => found.unwrap_or(error),
        Err(failure) if failure.kind() == ErrorKind::Interrupted => failure,
        Err(failure) => {
            tracing::debug!("could not look for the row that was refused: {failure}");
            error
        }
    }
}

async fn search(
    run: &Run<'_>,
    sink: &mut dyn Sink,
    source: &Arc<dyn Source>,
    request: &ReadRequest,
    resolved: &Resolved,
    commit: &Commit,
    error: &Error,
) -> Result<Option<Error>> {
    let staged = stream::stage(run, sink, source, request, resolved, true).await?;
    let batch = staged.batch(&resolved.destination.target, resolved.named.as_ref());
    let trial = Trial { run, resolved, commit, batch, error };
    // What fails with no row at all, such as a delete that a foreign key forbids, is no row's fault.
    if trial.refusal(sink, 0..0).await?.is_some() {
        return Ok(None);
    }
    let mut suspects = 0..staged.facts.accepted as i64;
    while suspects.end - suspects.start > 1 {
        let middle = suspects.start.midpoint(suspects.end);
        let is_in_first = trial.refusal(sink, suspects.start..middle).await?.is_some();
        suspects = if is_in_first { suspects.start..middle } else { middle..suspects.end };
    }
    // Rows that only clash with each other leave an innocent one here.
    let Some(error) = trial.refusal(sink, suspects.clone()).await? else { return Ok(None) };
    let rules = Rules::new(run.pipeline, resolved, &[], sink.value_check())?;
    let (source, request) =
        (source.clone(), ReadRequest { columns: rules.columns.clone(), ..request.clone() });
    let place = blocking(move || place_of(&*source, &request, &rules, suspects.start as usize)).await?;
    Ok(place.map(|place| {
        let hint = error.hint().unwrap_or("mend the row, or change the table so that it takes it").to_owned();
        error.at(place).with_hint(hint)
    }))
}

/// The commit that failed, to be tried with a part of its rows.
struct Trial<'a> {
    run: &'a Run<'a>,
    resolved: &'a Resolved,
    commit: &'a Commit,
    batch: Batch,
    error: &'a Error,
}

impl Trial<'_> {
    /// The refusal of the rows with these `numbers`, if it is that of the whole batch. Some rows alone may
    /// fail in another way, since they lack a row that supersedes them or makes room for them.
    async fn refusal(&self, sink: &mut dyn Sink, numbers: Range<i64>) -> Result<Option<Error>> {
        let is_tried = col(ROW).at_least(lit(numbers.start)).and(lit(numbers.end).above(col(ROW)));
        let rows = self.batch.rows.clone().filter(is_tried);
        // The other rows count as set aside, so that a part of a snapshot is not taken for all of it.
        let batch = Batch { rows, has_rejects: true, ..self.batch.clone() };
        let steps = self.run.pipeline.strategy().load(&self.resolved.destination.target, &batch)?.steps;
        match sink.commit_and_roll_back(&Commit { steps, guards: Vec::new(), ..self.commit.clone() }).await {
            Err(error) if error.kind() == ErrorKind::Refused => {
                Ok((gist(&error) == gist(self.error)).then_some(error))
            }
            result => result.map(|()| None),
        }
    }
}

/// A message up to its details in brackets, which may hold a counter's value that differs in each trial.
fn gist(error: &Error) -> &str {
    error.message().split(" (").next().unwrap_or_default()
}

/// The file and line of the accepted row that has the number `wanted`.
fn place_of(
    source: &dyn Source,
    request: &ReadRequest,
    rules: &Rules,
    wanted: usize,
) -> Result<Option<String>> {
    let (mut place, mut passed) = (None, 0);
    read_checked(source, request, &mut |file, chunk| {
        let faults = rules.faults(&chunk, &rules.deletes(&chunk.rows));
        let mut accepted = (0..chunk.rows.num_rows()).filter(|row| !faults.contains_key(row));
        if let Some(row) = wanted.checked_sub(passed).and_then(|ahead| accepted.nth(ahead)) {
            place = Some(format!("{file}:{}", (chunk.origin)(row).line));
        }
        passed += chunk.rows.num_rows() - faults.len();
        Ok(())
    })?;
    Ok(place)
}
