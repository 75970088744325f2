//! What a poller asks of a vault, whichever product it is.

use std::sync::Arc;
use std::time::Duration;

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_net::{Client, Guard, Transports};
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Problem, Reason};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use super::credential::Credentials;
use super::vault::VaultSource;
use super::{Item, ItemRef};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_hours(24 * 30);

/// How long to leave a vault alone that asks for fewer requests, unless it says.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// The way out to vaults.
pub struct Network {
    guard: Guard,
    transports: Transports,
    polls: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Network {
    pub fn new(guard: Guard, transports: Transports, metrics: &Metrics) -> Self {
        let polls =
            metrics.register("source_polls", "Rounds of reading from vaults", Family::default());
        Self { guard, transports, polls }
    }

    pub(super) fn client(&self, address: &str, ca_bundle: Option<&str>) -> Result<Client, Problem> {
        let address = self
            .guard
            .admit(address)
            .map_err(|refusal| Problem::new(Reason::AddressNotAllowed, refusal))?;
        self.transports.client(address, ca_bundle).map_err(|error| Setback::from(error).problem)
    }

    pub(super) fn count_poll(&self, healthy: bool) {
        self.polls.get_or_create(&[("result", if healthy { "ok" } else { "failed" })]).inc();
    }
}

/// A failed call to a vault.
#[derive(Clone, Debug)]
pub struct Setback {
    pub problem: Problem,
    /// How long the vault wants to be left alone.
    pub pause: Option<Duration>,
}

impl Setback {
    pub fn rate_limited(message: impl std::fmt::Display, asked: Option<Duration>) -> Self {
        let pause = Some(asked.unwrap_or(DEFAULT_PAUSE).min(LONGEST_PAUSE));
        Self { problem: Problem::new(Reason::SourceUnavailable, message), pause }
    }

    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { problem: self.problem.about(subject), ..self }
    }

    /// Whether other items are likely to fail in the same way.
    pub fn is_outage(&self) -> bool {
        self.problem.reason == Reason::SourceUnavailable
    }
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self { problem, pause: None }
    }
}

impl From<lanyard_net::Error> for Setback {
    fn from(error: lanyard_net::Error) -> Self {
        use lanyard_net::Error::*;
        let reason = match error {
            Refused(_) | Redirected => Reason::AddressNotAllowed,
            BadCaBundle | BadHeader(_) => Reason::InvalidSpec,
            Unreachable(_) | TimedOut => Reason::SourceUnavailable,
            TooLarge => Reason::LimitExceeded,
        };
        Problem::new(reason, error).into()
    }
}

pub enum Provider {
    Vault(VaultSource),
}

impl Provider {
    pub fn new(
        spec: &SecretSourceSpec,
        network: &Network,
        credentials: Credentials,
    ) -> Result<Self, Problem> {
        match &spec.vault {
            Some(vault) => Ok(Self::Vault(VaultSource::new(vault, network, credentials)?)),
            None => Err(Problem::new(Reason::InvalidSpec, "it names no vault; set spec.vault")),
        }
    }

    /// Prepares a round of reads.
    pub async fn begin(&mut self) -> Result<(), Setback> {
        match self {
            Self::Vault(vault) => vault.begin().await,
        }
    }

    pub async fn read(&self, item: &ItemRef) -> Result<Arc<Item>, Setback> {
        match self {
            Self::Vault(vault) => vault.read(item).await,
        }
    }

    /// Finds out whether the vault is usable, when no read has shown it.
    pub async fn check(&self) -> Result<(), Setback> {
        match self {
            Self::Vault(vault) => vault.check().await,
        }
    }
}

pub fn refresh_interval(spec: &SecretSourceSpec) -> Result<Duration, Problem> {
    let Some(text) = &spec.refresh_interval else { return Ok(DEFAULT_INTERVAL) };
    humantime::parse_duration(text).ok().filter(|interval| INTERVALS.contains(interval)).ok_or_else(|| {
        Problem::new(Reason::InvalidSpec, format!("refreshInterval {text:?} is not valid; use a duration from 1s to 720h, such as 60s"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_has_a_default_and_bounds() {
        let cases = [
            (None, Some(60)),
            (Some("1h30m"), Some(5400)),
            (Some("0s"), None),
            (Some("60"), None),
            (Some("9999y"), None),
        ];
        for (text, seconds) in cases {
            let spec =
                serde_json::from_value(serde_json::json!({"refreshInterval": text})).unwrap();
            assert_eq!(refresh_interval(&spec).ok(), seconds.map(Duration::from_secs), "{text:?}");
        }
    }
}
