//! Structured logs on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a line.
    Json,
    /// For people.
    Text,
}

/// Starts logging. Only Lanyard's own lines pass, at any level: libraries log what they send and
/// receive, and that includes secrets.
pub fn start(level: Level, format: Format) {
    let registry =
        tracing_subscriber::registry().with(Targets::new().with_target("lanyard", level));
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    // This fails only if logging has been started already, and then that logger stays.
    _ = match format {
        Format::Json => registry.with(layer.json().flatten_event(true)).try_init(),
        Format::Text => registry.with(layer).try_init(),
    };
}
