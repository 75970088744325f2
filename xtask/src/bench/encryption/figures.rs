//! The result of measuring one count of Secrets.

use std::time::Duration;

/// What was measured for one count of Secrets.
pub struct Figures {
    pub count: usize,
    pub runs: usize,
    pub time: Duration,
    pub floor: Duration,
    pub kubectl: Option<Duration>,
    /// The highest peak of any run, in KiB.
    pub peak: u64,
    /// The peak with no Secrets, in KiB.
    pub empty_peak: u64,
}
