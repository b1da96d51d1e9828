//! From a pipeline and `--source` to a request for the runner.

use std::sync::Arc;

use mergeline_core::{CancellationToken, Load, Result, source::SourceContext, spec::Pipeline};
use mergeline_sources::Files;

/// The batch that `pipeline` names or, if there are any, the files in `sources` (`-` is standard input).
/// It finds the files, which may block, but reads none except standard input and a single URL.
///
/// It knows no sink, so `gs://` is read with Google's default credentials. A [`Load::default`] reads the
/// pipeline's own path with the sink's.
pub fn load_of(pipeline: &Pipeline, sources: &[String]) -> Result<Load> {
    load_in(&pipeline.source_context(&CancellationToken::new()), sources)
}

/// Whether finding `sources` takes the sink's credentials, so that the sink must be opened first.
pub(crate) fn needs_sink(sources: &[String]) -> bool {
    sources.iter().any(|source| source.trim_start().to_ascii_lowercase().starts_with("gs://"))
}

pub(crate) fn load_in(context: &SourceContext, sources: &[String]) -> Result<Load> {
    let mut load = Load::default();
    if context.spec.path.is_some() || !sources.is_empty() {
        load.files = Some(Arc::new(Files::open_in(context, sources)?));
    }
    load.reload_changed = !sources.is_empty();
    Ok(load)
}
