//! The settings of the access module.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_access::BUILT_IN;
use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};

use super::UsageError;

/// The operator's own secrets, which no plugin inherits.
const SECRET_VARIABLES: [&str; 2] = ["OP_CONNECT_TOKEN", "OP_SERVICE_ACCOUNT_TOKEN"];

/// The flags of the access module.
#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct AccessArgs {
    /// The credential plugins to use for profiles [default: only the built-in providers]
    #[arg(long, value_name = "FILE")]
    clusterprofile_provider_file: Option<PathBuf>,
    /// How often the clusters that this instance manages are asked for their health
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = health_interval)]
    pub health_interval: Duration,
}

impl AccessArgs {
    /// The consumer of the provider file, which hands `identity` to its plugins.
    pub fn consumer(&self, identity: HubIdentity) -> Result<Consumer, UsageError> {
        let file = self.clusterprofile_provider_file.as_deref().map(ProviderFile::load).transpose();
        let file = file.map_err(|error| UsageError(error.to_string()))?.unwrap_or_default();
        for warning in file.warnings() {
            tracing::warn!("provider file: {warning}");
        }
        for provider in file.names().into_iter().filter(|name| BUILT_IN.contains(name)) {
            tracing::info!(provider, "this provider is built in, so its command is not run");
        }
        Ok(Consumer::new(file, identity).withholding(&SECRET_VARIABLES).requiring_pins())
    }
}

fn health_interval(text: &str) -> Result<Duration, &'static str> {
    let interval = humantime::parse_duration(text).ok();
    // Renewal is checked with health, and the shortest token is due after 200 s.
    interval.filter(|it| (1..=120).contains(&it.as_secs())).ok_or("use a duration from 1s to 2m")
}
