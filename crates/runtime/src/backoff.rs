//! How long to wait before trying again.

use std::time::Duration;

/// Waits that double from `first` up to `most`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The wait after one failure.
    pub first: Duration,
    /// The longest wait.
    pub most: Duration,
}

impl Backoff {
    /// For calls to an API server, which are cheap enough to repeat every few seconds.
    pub const API: Self = Self { first: Duration::from_millis(100), most: Duration::from_secs(5) };

    /// The wait after `failures` failures in a row.
    pub fn after(&self, failures: u32) -> Duration {
        let doublings = failures.saturating_sub(1).min(20);
        jitter(self.first.saturating_mul(1 << doublings).min(self.most))
    }
}

/// Shortens `wait` by up to a tenth, so that timers started together drift apart.
pub fn jitter(wait: Duration) -> Duration {
    wait.mul_f64(1.0 - fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_cap() {
        for (failures, millis) in [(1, 100), (2, 200), (4, 800), (7, 5000), (u32::MAX, 5000)] {
            let wait = Backoff::API.after(failures).as_millis();
            assert!((millis * 9 / 10..=millis).contains(&wait), "{failures} failures: {wait} ms");
        }
    }
}
