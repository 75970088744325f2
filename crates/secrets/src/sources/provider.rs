//! What a poller asks of a vault, whichever product it is.

use std::sync::Arc;
use std::time::Duration;

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_runtime::{Problem, Reason};

use super::connect::{ConnectSource, Token};
use super::credential::Credentials;
use super::item::{Item, Read};
use super::network::Network;
use super::vault::VaultSource;
use crate::Settings;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_hours(24 * 30);

/// How long to leave a vault alone that asks for fewer requests, unless it says.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// A failed call to a vault.
#[derive(Clone, Debug)]
pub struct Setback {
    pub problem: Problem,
    /// Whether other items are likely to fail in the same way.
    pub outage: bool,
    /// How long the vault wants to be left alone.
    pub pause: Option<Duration>,
}

impl Setback {
    pub fn rate_limited(message: impl std::fmt::Display, asked: Option<Duration>) -> Self {
        let pause = Some(asked.unwrap_or(DEFAULT_PAUSE).min(LONGEST_PAUSE));
        Self { problem: Problem::new(Reason::RateLimited, message), outage: true, pause }
    }

    pub fn outage(problem: Problem) -> Self {
        Self { problem, outage: true, pause: None }
    }

    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { problem: self.problem.about(subject), ..self }
    }
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self { problem, outage: false, pause: None }
    }
}

impl From<lanyard_net::Error> for Setback {
    fn from(error: lanyard_net::Error) -> Self {
        use lanyard_net::Error::*;
        let reason = match error {
            Refused(_) | Redirected => Reason::AddressNotAllowed,
            BadCaBundle | BadHeader(_) => Reason::InvalidSpec,
            Unreachable(_) | TimedOut => {
                return Self::outage(Problem::new(Reason::SourceUnavailable, error));
            }
            TooLarge => Reason::LimitExceeded,
        };
        Problem::new(reason, error).into()
    }
}

pub enum Provider {
    Vault(Box<VaultSource>),
    Connect(Box<ConnectSource>),
}

impl Provider {
    pub fn new(
        spec: &SecretSourceSpec,
        settings: &Settings,
        network: &Network,
        credentials: Credentials,
    ) -> Result<Self, Problem> {
        match (&spec.vault, &spec.one_password_connect) {
            (Some(vault), None) => {
                Ok(Self::Vault(Box::new(VaultSource::new(vault, network, credentials)?)))
            }
            (None, Some(connect)) => Ok(Self::Connect(Box::new(ConnectSource::new(
                network.client(&connect.address, connect.ca_bundle.as_deref())?,
                Token::Stored(credentials, connect.token_secret_ref.clone()),
                connect.vaults.clone(),
                settings.allow_empty_values,
                refresh_interval(spec)?,
            )))),
            _ => Err(Problem::new(
                Reason::InvalidSpec,
                "set exactly one of vault and onePasswordConnect",
            )),
        }
    }

    /// Prepares a round of reads.
    pub async fn begin(&mut self) -> Result<(), Setback> {
        match self {
            Self::Vault(vault) => vault.begin().await,
            Self::Connect(connect) => connect.begin().await,
        }
    }

    pub async fn read(&self, read: &Read) -> Result<Arc<Item>, Setback> {
        match self {
            Self::Vault(vault) => vault.read(&read.item).await,
            Self::Connect(connect) => connect.read(read).await,
        }
    }

    /// Finds out whether the vault is usable, when no read has shown it.
    pub async fn check(&self) -> Result<(), Setback> {
        match self {
            Self::Vault(vault) => vault.check().await,
            Self::Connect(connect) => connect.check().await,
        }
    }

    /// Whether [`Provider::begin`] has shown as much already.
    pub fn begins_with_a_check(&self) -> bool {
        matches!(self, Self::Connect(_))
    }
}

pub fn refresh_interval(spec: &SecretSourceSpec) -> Result<Duration, Problem> {
    let Some(text) = &spec.refresh_interval else { return Ok(DEFAULT_INTERVAL) };
    humantime::parse_duration(text).ok().filter(|interval| INTERVALS.contains(interval)).ok_or_else(
        || {
            Problem::new(Reason::InvalidSpec, format!("refreshInterval {text:?} is not valid"))
                .fix("use a duration from 1s to 720h, such as 60s")
        },
    )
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
