//! Messages and progress bars, which share standard error.

use std::{
    fmt,
    io::{self, Write},
    sync::LazyLock,
    time::Duration,
};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use mergeline_core::Progress;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
};

use super::harmless;
use crate::args::LogFormat;

/// It draws on a terminal only.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Libraries that see credentials, and that may log headers when asked for detail.
const SILENCED: [&str; 9] =
    ["h2", "hyper", "reqwest", "rustls", "tonic", "tower", "google_cloud", "yup_oauth2", "tokio_postgres"];

pub(crate) fn init(format: LogFormat) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let levels =
        wanted.and_then(|text| text.parse().ok()).unwrap_or(Targets::new().with_default(Level::INFO));
    let filter = filter_fn(move |event: &Metadata<'_>| {
        let is_wanted = *event.level() == Level::ERROR || levels.would_enable(event.target(), event.level());
        is_wanted && !SILENCED.iter().any(|name| event.target().starts_with(name))
    });
    let layer = tracing_subscriber::fmt::layer().with_writer(|| AboveBars).log_internal_errors(false);
    let layer = match format {
        LogFormat::Text => layer.event_format(Plain).boxed(),
        LogFormat::Json => {
            BARS.set_draw_target(ProgressDrawTarget::hidden());
            layer.json().flatten_event(true).boxed()
        }
    };
    // An embedder's own subscriber stays.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(layer.with_filter(filter)),
    );
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `error: …`, as compilers write it.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
    for Plain
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let label = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            Level::INFO => "note",
            _ => "debug",
        };
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &tracing::field::Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            "pipeline" => fields.insert_str(0, &format!("{value:?}: ")),
            name => fields.push_str(&format!("{name}={value:?} ")),
        });
        writeln!(writer, "{label}: {}", harmless(&(fields + &message)))
    }
}

/// A line that shows how one pipeline's run goes, until it is dropped.
pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new(pipeline: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix}: {msg} ({elapsed})");
        let bar =
            ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let bar = BARS.add(bar.with_prefix(harmless(pipeline).into_owned()).with_message("starting"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub(crate) fn listener(&self) -> impl Fn(Progress) + Send + Sync + 'static {
        let bar = self.0.clone();
        move |progress| match progress {
            Progress::Reading(rows) => bar.set_message(format!("read {} rows", HumanCount(rows))),
            Progress::Checking => bar.set_message("checking"),
            _ => bar.set_message("committing"),
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        BARS.remove(&self.0);
    }
}
