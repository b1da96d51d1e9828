//! Which pipeline may start next: its dependencies are done, and its target is free.

use std::collections::BTreeSet;

use mergeline_core::spec::Pipeline;

use super::graph::Graph;

pub(crate) struct Schedule<'a> {
    graph: &'a Graph,
    /// `None` stands for a pipeline that is not selected, which passes its dependencies on.
    pipelines: &'a [Option<Pipeline>],
    waits: Vec<usize>,
    ready: BTreeSet<usize>,
    /// For each pipeline, a failed one that it depends on.
    blocked_by: Vec<Option<usize>>,
    busy_targets: BTreeSet<String>,
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(graph: &'a Graph, pipelines: &'a [Option<Pipeline>]) -> Self {
        let waits: Vec<usize> = graph.needs.iter().map(Vec::len).collect();
        let ready = (0..waits.len()).filter(|&at| waits[at] == 0).collect();
        Self {
            graph,
            pipelines,
            blocked_by: vec![None; waits.len()],
            waits,
            ready,
            busy_targets: BTreeSet::new(),
        }
    }

    fn target(&self, at: usize) -> Option<String> {
        self.pipelines[at].as_ref().map(|pipeline| pipeline.target().table.to_lowercase())
    }

    fn is_free(&self, at: usize) -> bool {
        self.target(at).is_none_or(|target| !self.busy_targets.contains(&target))
    }

    /// Takes a pipeline that can start now, with the failed one that rules it out, if any.
    pub(crate) fn next(&mut self) -> Option<(usize, &'a Pipeline, Option<&'a Pipeline>)> {
        loop {
            let at = *self.ready.iter().find(|&&at| self.is_free(at))?;
            self.ready.remove(&at);
            let Some(pipeline) = &self.pipelines[at] else {
                self.finish(at, true);
                continue;
            };
            self.busy_targets.extend(self.target(at));
            return Some((
                at,
                pipeline,
                self.blocked_by[at].and_then(|failed| self.pipelines[failed].as_ref()),
            ));
        }
    }

    pub(crate) fn finish(&mut self, at: usize, succeeded: bool) {
        self.target(at).map(|target| self.busy_targets.remove(&target));
        let failed = self.blocked_by[at].or((!succeeded).then_some(at));
        for &next in &self.graph.feeds[at] {
            self.blocked_by[next] = self.blocked_by[next].or(failed);
            self.waits[next] -= 1;
            self.ready.extend((self.waits[next] == 0).then_some(next));
        }
    }
}
