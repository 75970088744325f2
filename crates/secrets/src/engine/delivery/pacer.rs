//! A bound on work across the whole fleet, which slow clusters cannot use up.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Work that takes longer than this is waiting for its cluster, and no longer counts.
const TURN: Duration = Duration::from_secs(1);

/// Keeps the memory of a burst in bounds.
pub struct Pacer(Semaphore);

impl Pacer {
    pub fn new(at_once: usize) -> Self {
        Self(Semaphore::new(at_once))
    }

    /// Waits for a turn. The work is made only then, so that waiting takes little memory.
    pub async fn run<F: Future>(&self, work: impl FnOnce() -> F) -> F::Output {
        let turn = self.0.acquire().await;
        let mut work = Box::pin(work());
        if let Ok(output) = timeout(TURN, &mut work).await {
            return output;
        }
        drop(turn);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_waits_for_other_work_but_not_for_long() {
        let pacer = Pacer::new(1);
        for (first_takes, second_waits) in [(TURN / 4, TURN / 4), (TURN * 60, TURN)] {
            let start = Instant::now();
            let ((), waited) = tokio::join!(
                pacer.run(|| sleep(first_takes)),
                pacer.run(|| async { start.elapsed() })
            );
            assert_eq!((waited, start.elapsed()), (second_waits, first_takes));
        }
    }
}
