//! Which of a target's batch ids, loaded files and checkpoints are a pipeline's own.
//!
//! They are those under its name, so several pipelines can feed one table, and moving a file changes
//! nothing. A name that is new may be an old pipeline that was renamed. Since applying a batch again is
//! the worse mistake, it inherits the records of the pipelines that are gone, unless `renamed_from` says
//! otherwise. What it inherits is recorded with each of its loads, and takes nothing from anyone else.

use std::collections::BTreeSet;

use super::{
    author::Author, inherited::Inherited, past::Past, runs::RunRecord, snapshot::Ledger, tables::column,
};
use crate::{
    Result,
    error::{listed, quoted},
    plan::{Expr, col, lit},
    sink::Sink,
    spec::Pipeline,
};

/// The records that count for a pipeline.
pub(in crate::run) struct Ownership {
    pub author: Author,
    inherited: Inherited,
    /// The names whose records it is taking over in this run, without being told to.
    pub(super) assumed: BTreeSet<String>,
    /// Whether there is no more evidence for that than that they are gone.
    is_guess: bool,
}

impl Ownership {
    /// Whether a row of the run or file records is the pipeline's.
    pub(in crate::run) fn covers(&self) -> Expr {
        let Inherited { pipelines, all_until, format_1, .. } = &self.inherited;
        let mut ways = vec![is_named(&self.author.name)];
        ways.extend(pipelines.iter().map(|(name, last)| is_named(name).and(is_until(*last))));
        ways.extend(all_until.map(is_until));
        ways.extend(format_1.then(|| col(column::PIPELINE_FILE).is_null()));
        Expr::Any(ways)
    }

    /// Whether a row that a rival has just added is the pipeline's, which may still run under an old name.
    pub(in crate::run) fn covers_new(&self) -> Expr {
        Expr::Any(
            [&self.author.name]
                .into_iter()
                .chain(self.inherited.pipelines.keys())
                .map(|name| is_named(name))
                .collect(),
        )
    }

    /// What a load's record says of it, beside the author.
    pub(in crate::run) fn stored(&self) -> Option<String> {
        (self.inherited != Inherited::default()).then(|| serde_json::json!(self.inherited).to_string())
    }

    /// A further way out of a refusal that rests on a record by the pipeline `name`, if there is one.
    pub(in crate::run) fn way_out(&self, name: Option<&str>, is_format_1: bool) -> &'static str {
        let is_own = name == Some(&self.author.name) || (is_format_1 && self.inherited.format_1);
        match !is_own && self.inherited.declared.is_none() {
            true => "; if this is a new pipeline, and not a renamed one, give it `renamed_from: []`",
            false => "",
        }
    }

    /// What the user should know about it: a warning if it rests on a guess, and otherwise at most a note.
    pub(in crate::run) fn announce(&self) -> Option<String> {
        let message = format!(
            "{} is taken for {} under a new name; if it is another pipeline, give it `renamed_from: []`",
            quoted(&self.author.name),
            listed(&self.assumed)
        );
        match (self.assumed.is_empty(), self.is_guess) {
            (true, _) => {}
            (false, true) => return Some(message),
            (false, false) => tracing::info!("{message}"),
        }
        None
    }

    fn settled(author: Author, inherited: Inherited) -> Self {
        Self { author, inherited, assumed: BTreeSet::new(), is_guess: false }
    }
}

fn is_named(name: &str) -> Expr {
    col(column::PIPELINE).equals(lit(name))
}

fn is_until(number: u64) -> Expr {
    lit(number as i64).at_least(col(column::NUMBER))
}

/// Works out which records are `pipeline`'s. The pipelines called `known` exist, wherever their files are.
pub(in crate::run) async fn ownership(
    sink: &mut dyn Sink,
    ledger: &Ledger,
    pipeline: &Pipeline,
    known: &BTreeSet<String>,
) -> Result<Ownership> {
    let (author, declared) = (Author::of(pipeline), &pipeline.renamed_from);
    // Mostly the last run was this pipeline's, and says it all.
    if let Some(last) =
        ledger.last_run.as_ref().filter(|last| last.is_load && last.author(&author).as_ref() == Some(&author))
    {
        let inherited = Inherited::of(last)?;
        if declared.is_none() || inherited.declared == *declared {
            return Ok(Ownership::settled(author, inherited));
        }
    }
    let past = Past::read(sink, ledger).await?;
    let own = past.loads().find(|load| load.pipeline() == author.name);
    let mut inherited = own.map(Inherited::of).transpose()?.unwrap_or_default();
    inherited.format_1 |= own.is_some_and(RunRecord::is_format_1);

    if let Some(names) = declared.as_ref().filter(|_| inherited.declared != *declared) {
        inherited =
            Inherited { format_1: inherited.format_1, declared: declared.clone(), ..Inherited::default() };
        for load in past.loads().filter(|load| names.iter().any(|name| name == load.pipeline())) {
            inherited.take_over(load, past.end_of_format_1())?;
        }
    }
    // A name that is declared, but has no record, may be misspelt. That must not apply everything again.
    if declared.as_ref().is_some_and(|names| names.iter().all(|name| past.has_pipeline(name))) {
        return Ok(Ownership::settled(author, inherited));
    }
    let mut predecessors = past.earlier_selves(&author, pipeline);
    let is_guess = own.is_none() && predecessors.is_empty();
    if is_guess {
        predecessors = past.gone(&author, pipeline, known);
        inherited.all_until = inherited.all_until.max(past.incomplete_until);
    }
    let mut assumed = BTreeSet::new();
    for load in predecessors {
        let before = inherited.clone();
        inherited.take_over(load, past.end_of_format_1())?;
        assumed.extend((inherited != before).then(|| load.pipeline().to_owned()));
    }
    Ok(Ownership { author, inherited, assumed, is_guess })
}
