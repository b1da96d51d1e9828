//! From a pipeline and `--source` to a request for the runner.

use std::sync::Arc;

use mergeline_core::{Load, Result, spec::Pipeline};
use mergeline_sources::Files;

/// The batch that `pipeline` names or, if there are any, the files in `sources` (`-` is standard input).
/// It finds the files, which may block, but reads none except standard input.
pub fn load_of(pipeline: &Pipeline, sources: &[String]) -> Result<Load> {
    let mut load = Load::default();
    if pipeline.source.path.is_some() || !sources.is_empty() {
        load.files = Some(Arc::new(Files::open(&pipeline.source, &pipeline.folder, sources)?));
    }
    load.reload_changed = !sources.is_empty();
    Ok(load)
}
