//! Stopping a push on its way to `git receive-pack`.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Decision {
    Release,
    Discard,
}

/// A hold on one push. Dropping it lets the push go on.
///
/// The pusher has seen the refs and sent everything, and Git has yet to compare or change a ref.
#[derive(Debug)]
pub struct Hold {
    arrived: watch::Receiver<bool>,
    decision: watch::Sender<Option<Decision>>,
}

/// The server's end of a [`Hold`], which it drops when it has done with the push.
pub(super) struct Gate {
    arrived: watch::Sender<bool>,
    decision: watch::Receiver<Option<Decision>>,
}

pub(super) fn pair() -> (Hold, Gate) {
    let (arrival, decision) = (watch::channel(false), watch::channel(None));
    (
        Hold { arrived: arrival.1, decision: decision.0 },
        Gate { arrived: arrival.0, decision: decision.1 },
    )
}

impl Hold {
    /// Waits up to a minute for a push to be held.
    pub async fn arrived(&self) -> Result<()> {
        let mut arrived = self.arrived.clone();
        let waited = timeout(PATIENCE, arrived.wait_for(|arrived| *arrived)).await;
        waited.context("no push arrived")?.map(drop).context("the hold was replaced")
    }

    /// Gives the push to Git, even if the pusher has died, and waits until Git has done with it.
    pub async fn release(self) -> Result<()> {
        self.decide(Decision::Release).await
    }

    /// Answers the push with 503, so that Git never sees it.
    pub async fn discard(self) -> Result<()> {
        self.decide(Decision::Discard).await
    }

    async fn decide(self, decision: Decision) -> Result<()> {
        self.arrived().await?;
        self.decision.send_replace(Some(decision));
        timeout(PATIENCE, self.decision.closed()).await.context("the held push did not end")
    }
}

impl Gate {
    /// Waits for the holder, and says whether the push goes on.
    pub(super) async fn pass(&mut self) -> bool {
        self.arrived.send_replace(true);
        let decision = self.decision.wait_for(Option::is_some).await;
        !decision.is_ok_and(|decision| *decision == Some(Decision::Discard))
    }
}
