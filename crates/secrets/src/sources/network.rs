//! The way out to vaults.

use lanyard_net::{Client, Guard, Transports};
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Problem, Reason};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use super::connect::check_token;
use super::provider::Setback;
use crate::{DefaultToken, Settings};

pub struct Network {
    guard: Guard,
    transports: Transports,
    /// For the default token's server.
    pub(super) default_client: Option<Client>,
    polls: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Network {
    pub fn new(settings: &Settings, metrics: &Metrics) -> Result<Self, Problem> {
        let transports = Transports::default();
        // The administrator's own address need not be on the list that confines tenants.
        let default_client = |default: &DefaultToken| {
            let usable = default.token.read().and_then(|token| check_token(&token));
            usable.map_err(|problem| problem.about(default.token.setting()))?;
            let client = client(
                &Guard::default(),
                &transports,
                &default.address,
                default.ca_bundle.as_deref(),
            );
            client.map_err(|problem| problem.about("the default Connect server"))
        };
        Ok(Self {
            default_client: settings.default_token.as_ref().map(default_client).transpose()?,
            guard: settings.guard.clone(),
            transports,
            polls: metrics.register(
                "source_polls",
                "Rounds of reading from vaults",
                Family::default(),
            ),
        })
    }

    /// A client for an address that a tenant chose.
    pub(super) fn client(&self, address: &str, ca_bundle: Option<&str>) -> Result<Client, Problem> {
        client(&self.guard, &self.transports, address, ca_bundle)
    }

    pub(super) fn count_poll(&self, healthy: bool) {
        self.polls.get_or_create(&[("result", if healthy { "ok" } else { "failed" })]).inc();
    }
}

fn client(
    guard: &Guard,
    transports: &Transports,
    address: &str,
    ca_bundle: Option<&str>,
) -> Result<Client, Problem> {
    let address =
        guard.admit(address).map_err(|refusal| Problem::new(Reason::AddressNotAllowed, refusal))?;
    transports.client(address, ca_bundle).map_err(|error| Setback::from(error).problem)
}
