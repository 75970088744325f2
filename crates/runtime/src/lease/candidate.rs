//! The election on a thread of its own, so that a busy operator does not lose the lease.
//!
//! That thread would also renew for an operator that is stuck for good. So it checks that the
//! operator's thread still runs tasks, and gives the lease up when it does not.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::election::Election;
use crate::fence::Fence;
use crate::spawn;

/// How long the operator's thread may run no task.
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// A replica that stands for leader, again after each term, until it resigns or is dropped.
pub struct Candidate {
    terms: watch::Receiver<Fence>,
    ended: oneshot::Receiver<()>,
}

impl Candidate {
    /// Starts the thread, on behalf of the runtime that this is called from.
    pub fn start(election: Election) -> io::Result<Self> {
        let (won, terms) = watch::channel(Fence::until(Instant::now()));
        let (ending, ended) = oneshot::channel();
        let operator = Handle::current();
        let (starting, started) = std::sync::mpsc::channel();
        std::thread::Builder::new().name("lease".to_owned()).spawn(move || {
            let runtime = match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return starting.send(error).unwrap_or(()),
            };
            drop(starting);
            // A task, so that a panic ends the process.
            let standing = async { spawn(stand(election, won, move || runs(&operator))).await };
            _ = runtime.block_on(standing);
            _ = ending.send(());
            runtime.shutdown_background();
        })?;
        started.recv().map_or(Ok(Self { terms, ended }), Err)
    }

    /// Waits until this replica leads, and returns the fence that shuts at the end of that term.
    pub async fn term(&mut self) -> Fence {
        let term = self.terms.wait_for(|fence| !fence.is_shut()).await.map(|fence| fence.clone());
        match term {
            Ok(fence) => fence,
            // The thread has panicked, which ends the process.
            Err(_) => std::future::pending().await,
        }
    }

    /// Gives the lease up, so that another replica need not wait for it to lapse.
    pub async fn resign(self) {
        drop(self.terms);
        _ = self.ended.await;
    }
}

/// Ends once `operator` has run a task that was started now.
fn runs(operator: &Handle) -> impl Future<Output = ()> + use<> {
    let task = operator.spawn(async {});
    async { _ = task.await }
}

async fn stand<F>(mut election: Election, won: watch::Sender<Fence>, operator_runs: impl Fn() -> F)
where
    F: Future<Output = ()>,
{
    tokio::select! {
        biased;
        () = won.closed() => {}
        () = lead(&mut election, &won, operator_runs) => {}
    }
    election.release().await;
}

async fn lead<F>(election: &mut Election, won: &watch::Sender<Fence>, operator_runs: impl Fn() -> F)
where
    F: Future<Output = ()>,
{
    loop {
        won.send_replace(election.acquire().await);
        let stuck = async {
            while timeout(STUCK_AFTER, operator_runs()).await.is_ok() {
                sleep(STUCK_AFTER / 6).await;
            }
        };
        tokio::select! {
            biased;
            () = election.hold() => {}
            () = stuck => {
                tracing::error!("the operator has done nothing for a minute, so it gives the lease up");
                election.release().await;
            }
        }
        operator_runs().await;
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::coordination::v1::Lease;
    use lanyard_fakekube::FakeKube;

    use super::*;
    use crate::Key;

    fn election(server: &FakeKube) -> Election {
        let (key, duration) = (Key::new("system", "lanyard"), Duration::from_secs(15));
        Election::new(server.client().into(), key, duration, Default::default())
    }

    fn is_held(server: &FakeKube) -> bool {
        let lease = server.get::<Lease>("system", "lanyard").unwrap();
        lease.spec.unwrap().holder_identity.is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_operator_keeps_the_lease_and_a_stuck_one_gives_it_up() {
        let server = FakeKube::default();
        let (won, mut terms) = watch::channel(Fence::until(Instant::now()));
        let busy = std::sync::Arc::new(tokio::sync::Mutex::new(()));
        let thread = busy.clone();
        let _task = spawn(stand(election(&server), won, move || {
            let thread = thread.clone();
            async move { drop(thread.lock().await) }
        }));
        let first = terms.wait_for(|fence| !fence.is_shut()).await.unwrap().clone();

        let working = busy.lock().await;
        sleep(STUCK_AFTER - Duration::from_secs(1)).await;
        assert!(!first.is_shut() && is_held(&server));
        sleep(STUCK_AFTER / 5).await;
        assert!(first.is_shut() && !is_held(&server));
        sleep(STUCK_AFTER * 10).await;
        assert!(!is_held(&server));

        drop(working);
        terms.wait_for(|fence| !fence.is_shut()).await.unwrap();
        assert!(first.is_shut() && is_held(&server));
    }

    #[tokio::test]
    async fn a_candidate_leads_from_its_thread_and_frees_the_lease_when_it_resigns() {
        let server = FakeKube::default();
        let mut candidate = Candidate::start(election(&server)).unwrap();
        let fence = candidate.term().await;
        assert!(is_held(&server));
        candidate.resign().await;
        assert!(fence.is_shut() && !is_held(&server));
    }
}
