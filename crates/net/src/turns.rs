//! Bounds the calls to one server, and shares them fairly among callers. No I/O.
//!
//! [`AT_ONCE`] calls run at a time, and callers take turns. A call that is overdue makes room for
//! another, up to [`MOST`] in all. While many are overdue, each caller may also make one call
//! without waiting, so that no number of hung calls holds up a caller whose own are answered.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, watch};

/// How many calls run at a time while the server keeps up.
pub(crate) const AT_ONCE: usize = 32;
/// How many calls run at a time with the overdue ones, beside one for each caller.
const MOST: usize = 256;
const OVERDUE_AFTER: Duration = Duration::from_millis(500);

/// The turns at one server.
pub(crate) struct Turns {
    prompt: Semaphore,
    all: Semaphore,
    overdue: watch::Sender<usize>,
}

/// One source of calls.
#[derive(Default)]
pub(crate) struct Caller {
    /// Held by the one call that is in the server's queue, which makes that queue fair.
    in_queue: Mutex<()>,
    /// Held by the one call that may pass that queue.
    passing: Mutex<()>,
}

impl Turns {
    pub fn new() -> Self {
        let overdue = watch::Sender::new(0);
        Self { prompt: Semaphore::new(AT_ONCE), all: Semaphore::new(MOST), overdue }
    }

    /// Runs `call` when it is `caller`'s turn.
    pub async fn run<T>(&self, caller: &Caller, call: impl Future<Output = T>) -> T {
        let queue = async {
            let _in_queue = caller.in_queue.lock().await;
            (self.all.acquire().await.ok(), self.prompt.acquire().await.ok(), None)
        };
        let pass = async {
            let passing = caller.passing.lock().await;
            _ = self.overdue.subscribe().wait_for(|&count| count >= AT_ONCE).await;
            (None, None, Some(passing))
        };
        let (_all, prompt, _passing) =
            tokio::select! { biased; turn = queue => turn, turn = pass => turn };

        let mut call = pin!(call);
        if let Ok(answer) = tokio::time::timeout(OVERDUE_AFTER, &mut call).await {
            return answer;
        }
        drop(prompt);
        let _overdue = Overdue::count(&self.overdue);
        call.await
    }
}

/// Counts a call as overdue until it ends or is dropped.
struct Overdue<'a>(&'a watch::Sender<usize>);

impl<'a> Overdue<'a> {
    fn count(overdue: &'a watch::Sender<usize>) -> Self {
        overdue.send_modify(|count| *count += 1);
        Self(overdue)
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use tokio::task::JoinSet;
    use tokio::time::{Instant, sleep};

    use super::*;

    const QUICK: Duration = Duration::from_millis(20);
    const HUNG: Duration = Duration::from_secs(10);

    struct Server {
        turns: Turns,
        running: AtomicUsize,
        peak: AtomicUsize,
    }

    impl Server {
        fn new() -> Arc<Self> {
            Arc::new(Self { turns: Turns::new(), running: 0.into(), peak: 0.into() })
        }

        /// Has each of `callers` make `calls` at once, which each last for `duration`.
        fn load(self: &Arc<Self>, callers: usize, calls: usize, duration: Duration) -> JoinSet<()> {
            let mut tasks = JoinSet::new();
            for caller in (0..callers).map(|_| Arc::new(Caller::default())) {
                for _ in 0..calls {
                    let (server, caller) = (self.clone(), caller.clone());
                    tasks.spawn(
                        async move { server.turns.run(&caller, server.call(duration)).await },
                    );
                }
            }
            tasks
        }

        async fn call(&self, duration: Duration) {
            self.peak.fetch_max(self.running.fetch_add(1, Relaxed) + 1, Relaxed);
            sleep(duration).await;
            self.running.fetch_sub(1, Relaxed);
        }

        /// How long a new caller takes for a login and ten reads.
        async fn quiet_poll(self: &Arc<Self>) -> Duration {
            let start = Instant::now();
            self.load(1, 1, QUICK).join_all().await;
            self.load(1, 10, QUICK).join_all().await;
            start.elapsed()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_runs_a_bounded_number_at_a_time() {
        let server = Server::new();
        server.load(300, 8, QUICK).join_all().await;
        assert_eq!(server.peak.load(Relaxed), AT_ONCE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_queue_of_one_caller_holds_up_no_other() {
        let server = Server::new();
        let _busy = server.load(1, 10_000, QUICK);
        assert!(server.quiet_poll().await <= 5 * QUICK);
    }

    #[tokio::test(start_paused = true)]
    async fn hung_calls_are_bounded_and_hold_up_no_other_caller() {
        for (callers, calls) in [(300, 8), (1, 1000), (32, 1), (4, 8)] {
            let server = Server::new();
            let _hung = server.load(callers, calls, HUNG);
            let start = Instant::now();
            while start.elapsed() < 3 * HUNG {
                let took = server.quiet_poll().await;
                assert!(took < Duration::from_secs(1), "{took:?} beside {callers} x {calls}");
                sleep(QUICK * 7).await;
            }
            assert!(server.peak.load(Relaxed) <= MOST + callers + 1);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_dropped_call_leaves_nothing_behind() {
        let server = Server::new();
        let mut hung = server.load(300, 8, HUNG);
        sleep(HUNG / 2).await;
        hung.shutdown().await;
        let Turns { prompt, all, overdue } = &server.turns;
        let left = (prompt.available_permits(), all.available_permits(), *overdue.borrow());
        assert_eq!(left, (AT_ONCE, MOST, 0));
    }
}
