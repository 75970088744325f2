//! One round of reads at a source, and what it says about the source's health.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use lanyard_runtime::Problem;
use tokio::sync::Mutex;

use super::item::{Item, ItemRef, Read};
use super::provider::{Provider, Setback};

/// The most requests that one source has in flight.
const WIDTH: usize = 8;

/// Why a source as a whole cannot be used.
pub struct Unwell {
    pub problem: Problem,
    /// How long the vault wants to be left alone.
    pub pause: Option<Duration>,
    /// The vault is up, and all that failed was checking the credential.
    pub lookup_denied: bool,
}

/// What the reads so far say.
#[derive(Default)]
struct Evidence {
    succeeded: bool,
    /// Failures that look like an outage, since the vault last answered.
    suspicious: usize,
    /// A confirmed outage, or a request for a pause. The rest of the round is spared.
    down: Option<Setback>,
}

/// Does `reads`, and hands each outcome to `publish` as it comes.
pub async fn read(
    provider: &mut Provider,
    reads: &[Read],
    publish: impl Fn(&ItemRef, Result<Arc<Item>, Problem>),
) -> Result<(), Unwell> {
    let down = provider.begin().await.err();
    let (provider, evidence) = (&*provider, Mutex::new(Evidence { down, ..Default::default() }));
    let round = stream::iter(reads).for_each_concurrent(WIDTH, |read| async {
        let down = evidence.lock().await.verdict(provider).await;
        let result = match down {
            Some(setback) => Err(setback),
            None => provider.read(read).await,
        };
        publish(&read.item, result.clone().map_err(|setback| setback.problem));
        evidence.lock().await.record(result.err());
    });
    round.await;

    let unwell =
        |Setback { problem, pause, .. }, lookup_denied| Unwell { problem, pause, lookup_denied };
    match evidence.into_inner() {
        Evidence { down: Some(setback), .. } => Err(unwell(setback, false)),
        Evidence { succeeded: true, .. } => Ok(()),
        Evidence { suspicious: 0, .. } if provider.begins_with_a_check() => Ok(()),
        _ => provider.check().await.map_err(|setback| {
            let lookup_denied = !setback.outage;
            unwell(setback, lookup_denied)
        }),
    }
}

impl Evidence {
    /// The outage, if there is one. Failed reads alone do not prove it: a tenant chose their paths,
    /// and could otherwise take a shared source down for everyone.
    async fn verdict(&mut self, provider: &Provider) -> Option<Setback> {
        if self.down.is_none() && self.suspicious >= WIDTH {
            self.down = provider.check().await.err().filter(|setback| setback.outage);
            self.suspicious = 0;
        }
        self.down.clone()
    }

    fn record(&mut self, setback: Option<Setback>) {
        match setback {
            None => (self.succeeded, self.suspicious) = (true, 0),
            Some(setback) if setback.pause.is_some() => self.down = Some(setback),
            Some(setback) => self.suspicious += usize::from(setback.outage),
        }
    }
}
