//! Sharing two child processes among namespaces, some of which may run to their limit every time.
//!
//! Taking turns is not enough: behind eight namespaces that each use their 2 s, a job of 5 ms would
//! wait for 8 s. So a job first gets a short slice. After that it runs on only while nobody waits.
//! Otherwise it is stopped, and starts again in the slow lane, which has one of the two children.

use std::time::Duration;

use crate::slots::Slots;
use crate::turns::Width;

const CHILDREN: usize = 2;

/// Many times what an ordinary job takes, and short enough for eight in a row to pass unnoticed.
const SLICE: Duration = Duration::from_millis(150);

/// Runs one job at a time for each namespace, and lets short jobs pass long ones.
pub struct Lanes {
    /// Held until a job's end, so that a namespace in the slow lane takes no more slices.
    namespaces: Slots,
    children: Slots,
    slow: Slots,
}

impl Default for Lanes {
    fn default() -> Self {
        let slots = |count| Slots::new(Width::one_each(count));
        Self { namespaces: slots(usize::MAX), children: slots(CHILDREN), slow: slots(1) }
    }
}

impl Lanes {
    /// Runs `job` in the turn of `namespace`. It is called only then, and perhaps twice, so it must
    /// have no effect but its result, and must stop when its future is dropped.
    pub async fn run<F: Future>(&self, namespace: &str, job: impl Fn() -> F) -> F::Output {
        let _own = self.namespaces.take(namespace).await;
        let child = self.children.take(namespace).await;
        let must_give_way = async {
            tokio::time::sleep(SLICE).await;
            self.children.wanted().await;
        };
        tokio::select! {
            biased;
            done = job() => return done,
            () = must_give_way => drop(child),
        }
        let _slow = self.slow.take(namespace).await;
        let _child = self.children.take(namespace).await;
        job().await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::{Task, spawn};

    const LIMIT: Duration = Duration::from_secs(2);
    const QUICK: Duration = Duration::from_millis(10);

    #[derive(Default)]
    struct Rig {
        lanes: Lanes,
        /// Each running job holds a clone.
        running: Arc<()>,
        finished: Mutex<Vec<String>>,
    }

    impl Rig {
        /// How long it took until a job of this `length` was done.
        async fn run(&self, namespace: &str, length: Duration) -> Duration {
            let asked = Instant::now();
            let job = || async {
                let running = self.running.clone();
                let count = Arc::strong_count(&running) - 1;
                sleep(length).await;
                count
            };
            let at_once = self.lanes.run(namespace, job).await;
            assert!(at_once <= CHILDREN);
            self.finished.lock().push(namespace.to_owned());
            asked.elapsed()
        }

        fn keep_busy(self: &Arc<Self>, namespace: usize, length: Duration) -> Task {
            let rig = self.clone();
            spawn(async move {
                loop {
                    rig.run(&namespace.to_string(), length).await;
                }
            })
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_job_runs_once_while_a_child_is_free() {
        let rig = Rig::default();
        assert_eq!(tokio::join!(rig.run("a", LIMIT), rig.run("b", LIMIT)), (LIMIT, LIMIT));
    }

    #[tokio::test(start_paused = true)]
    async fn a_namespace_has_one_child_at_a_time() {
        let rig = Rig::default();
        assert_eq!(tokio::join!(rig.run("a", LIMIT), rig.run("a", LIMIT)), (LIMIT, LIMIT * 2));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 32, ..Default::default()
        })]

        /// Eight namespaces have three jobs each, again and again, of any length up to the limit.
        #[test]
        fn a_short_job_waits_one_slice_for_each_busy_namespace_and_no_job_starves(
            lengths in prop::collection::vec(prop_oneof![Just(2000_u64), 100..2000_u64], 8),
            pauses in prop::collection::vec(0..3000_u64, 20),
        ) {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
                let rig = Arc::new(Rig::default());
                let busy = |job: usize| rig.keep_busy(job % 8, Duration::from_millis(lengths[job % 8]));
                let busy = Vec::from_iter((0..24).map(busy));
                for pause in [1].into_iter().chain(pauses) {
                    sleep(Duration::from_millis(pause)).await;
                    let took = rig.run("quiet", QUICK).await;
                    assert!(took <= SLICE * 8 + QUICK, "{took:?}");
                }
                rig.finished.lock().clear();
                sleep(LIMIT * 12).await;
                let finished = rig.finished.lock();
                assert!((0..8).all(|namespace| finished.contains(&namespace.to_string())));
                assert!(!busy.iter().any(Task::is_finished));
            });
        }
    }
}
