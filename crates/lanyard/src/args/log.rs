//! How a long-running command logs.

use lanyard_runtime::logging;

/// The flags for logs.
#[derive(clap::Args)]
pub struct LogArgs {
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl LogArgs {
    /// Starts logging to standard error.
    pub fn start(&self) {
        let format = match self.log_format {
            LogFormat::Json => logging::Format::Json,
            LogFormat::Text => logging::Format::Text,
        };
        logging::start(self.log_level, format);
    }
}
