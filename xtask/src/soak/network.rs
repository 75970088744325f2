//! The network between the hub's operators and their servers, and its faults.

use std::num::NonZero;
use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::relay::{Link, Relay, Verdict};
use lanyard_sandbox::{Cluster, StatusCode, Vault};
use tokio::time::sleep;

use super::progress::say;
use super::schedule::{self, NetworkFault, Phase, Route, Trouble};

const FAR_AWAY: Duration = Duration::from_millis(300);
/// 1 Mbit/s.
const SLOW: Option<NonZero<u32>> = NonZero::new(125_000);

/// A link and a relay for each [`Route`].
pub struct Network([(Link, Relay); 3]);

impl Network {
    pub fn to(hub: &Cluster, east: &Cluster, vault: &Vault) -> Result<Self> {
        let behind_link = |relay: Relay| anyhow::Ok((Link::to(relay.url())?, relay));
        Ok(Self([
            behind_link(hub.relay()?)?,
            behind_link(east.relay()?)?,
            behind_link(Relay::to(vault.address())?)?,
        ]))
    }

    /// Where the operators find the server at the end of `route`.
    pub fn url(&self, route: Route) -> &str {
        self.0[route as usize].0.url()
    }

    /// Inflicts the network's faults of `phase`, and returns when the last is over.
    pub async fn disturb(&self, phase: &Phase) -> Result<()> {
        let act = async |fault| {
            self.suffer(fault).await;
            Ok(())
        };
        schedule::follow(&phase.network, |fault| fault.route, act).await
    }

    async fn suffer(&self, NetworkFault { route, trouble, lasts }: NetworkFault) {
        say(format!("  {trouble:?} on the way to {route:?}"));
        let (link, relay) = &self.0[route as usize];
        match trouble {
            Trouble::Delay => link.delay(FAR_AWAY),
            Trouble::SlowLink => link.throttle(SLOW),
            // This is never undone: the operator has to notice.
            Trouble::Silence => link.silence(),
            // Vault names no time by default, and an API server does.
            Trouble::TooManyRequests if route == Route::Vault => {
                relay.decide(|_| Verdict::Reply(StatusCode::TOO_MANY_REQUESTS, String::new()));
            }
            Trouble::TooManyRequests => relay.decide(|_| Verdict::RetryAfter(1)),
        }
        sleep(lasts).await;
        link.delay(Duration::ZERO);
        link.throttle(None);
        relay.pass_all();
    }
}
