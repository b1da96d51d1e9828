//! `depends_on` as a graph over the files' places.

use std::collections::{BTreeMap, btree_map::Entry};

use mergeline_core::{
    Error, quoted,
    spec::{PipelineFile, suggest},
};

pub(crate) struct Graph {
    /// For each pipeline, those that it waits for.
    pub needs: Vec<Vec<usize>>,
    /// For each pipeline, those that wait for it.
    pub feeds: Vec<Vec<usize>>,
}

impl Graph {
    /// Unless the files are the whole project, a dependency that is not among them is no mistake.
    pub(super) fn new(files: &[PipelineFile<'_>], is_whole: bool, problems: &mut Vec<Error>) -> Self {
        let mut places = BTreeMap::new();
        for (at, file) in files.iter().enumerate() {
            match places.entry(file.name()) {
                Entry::Vacant(slot) => drop(slot.insert(at)),
                Entry::Occupied(first) => {
                    let message = format!(
                        "{} is also named {}",
                        files[*first.get()].path().display(),
                        quoted(file.name())
                    );
                    problems.push(
                        Error::usage(message).at(file.place("name")).with_hint("give one of them a `name`"),
                    );
                }
            }
        }
        let mut graph = Self { needs: vec![Vec::new(); files.len()], feeds: vec![Vec::new(); files.len()] };
        for (at, file) in files.iter().enumerate() {
            for name in file.depends_on() {
                if let Some(&needed) = places.get(name.as_str()) {
                    graph.needs[at].push(needed);
                    graph.feeds[needed].push(at);
                } else if is_whole {
                    let message =
                        format!("there is no pipeline {}; {}", quoted(name), suggest(name, places.keys()));
                    problems.push(Error::usage(message).at(file.place("depends_on")));
                }
            }
        }
        problems.extend(graph.cycles().into_iter().map(|cycle| {
            let names: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&at| files[at].name()).collect();
            Error::usage(format!("`depends_on` has a cycle: {}", names.join(" -> ")))
                .at(files[cycle[0]].place("depends_on"))
        }));
        graph
    }

    /// Cycles that share no pipeline. There is one unless the graph has none.
    fn cycles(&self) -> Vec<Vec<usize>> {
        // Peel off what could run. Whatever is left waits for something that is left too.
        let mut waits: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let mut free: Vec<usize> = (0..waits.len()).filter(|&at| waits[at] == 0).collect();
        while let Some(at) = free.pop() {
            for &next in &self.feeds[at] {
                waits[next] -= 1;
                free.extend((waits[next] == 0).then_some(next));
            }
        }
        let mut seen = vec![false; waits.len()];
        let walks = (0..waits.len()).filter(|&start| waits[start] > 0).filter_map(|start| {
            let (mut path, mut at) = (Vec::new(), start);
            while !std::mem::replace(&mut seen[at], true) {
                path.push(at);
                at = *self.needs[at].iter().find(|&&needed| waits[needed] > 0)?;
            }
            path.iter().position(|&step| step == at).map(|first| path.split_off(first))
        });
        walks.collect()
    }
}
