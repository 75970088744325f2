//! How the soak prints its progress.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Prints `text` after the time since the first line.
pub fn say(text: impl Display) {
    println!("{:>6.1} s  {text}", STARTED.elapsed().as_secs_f64());
}
