//! The settings of the access module.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_runtime::UsageError;
use lanyard_runtime::duration::{DurationRange, minutes, seconds};
use lanyard_runtime::settings::{Declared, Form, Passing, Setting, Values};

use crate::consumer::{Consumer, HubIdentity, ProviderFile};
use crate::route::BUILT_IN;

/// The operator's own secrets, which no plugin inherits.
const SECRET_VARIABLES: [&str; 2] = ["OP_CONNECT_TOKEN", "OP_SERVICE_ACCOUNT_TOKEN"];

pub(crate) const ALL: &[&dyn Declared] = &[&PROVIDER_FILE, &HEALTH_INTERVAL];

static PROVIDER_FILE: Setting<PathBuf> = Setting::new(
    "clusterprofile-provider-file",
    Form::One("FILE"),
    "The credential plugins to use for profiles",
    |text| Ok(PathBuf::from(text)),
)
.when_unset("only the built-in providers")
.passing(Passing::RunOnly);

/// `--health-interval`
pub static HEALTH_INTERVAL: Setting<Duration> = Setting::new(
    "health-interval",
    Form::One("DURATION"),
    "How often the clusters that this instance manages are asked for their health",
    health_interval,
)
.default("30s")
.passing(Passing::RunOnly);

/// The consumer of the provider file, which hands `identity` to its plugins.
pub fn consumer(values: &Values, identity: HubIdentity) -> Result<Consumer, UsageError> {
    let file = values.optional(&PROVIDER_FILE)?.as_deref().map(ProviderFile::load).transpose();
    let file = file.map_err(|error| UsageError(error.to_string()))?.unwrap_or_default();
    for warning in file.warnings() {
        tracing::warn!("provider file: {warning}");
    }
    for provider in file.names().into_iter().filter(|name| BUILT_IN.contains(name)) {
        tracing::info!(provider, "this provider is built in, so its command is not run");
    }
    Ok(Consumer::new(file, identity).withholding(&SECRET_VARIABLES).requiring_pins())
}

fn health_interval(text: &str) -> Result<Duration, String> {
    // Renewal is checked with health, and the shortest token is due after 200 s.
    DurationRange::new(seconds(1), minutes(2)).parse(text).map_err(|error| error.to_string())
}
