//! Sends a revision to one wave of clusters at a time. No I/O.
//!
//! The next step is derived from the stored [`RolloutStatus`](lanyard_api::lanyard::RolloutStatus)
//! and from what the clusters report now, so a restart is an ordinary start.
//!
//! ```text
//! start a wave --> healthy --> pause --> approval of the next --> check all again --> start the next
//!                     |  ^
//!                     v  |
//!                  unhealthy --too long, or too often--> halted
//! ```

mod describe;
mod plan;
mod planner;
#[cfg(test)]
mod tests;
mod wave;

pub use self::describe::{describe, describe_halt, empty_wave_note, unchecked_wave_note};
pub use self::plan::RolloutPlan;
pub use self::planner::{HealthRound, Step, has_started, start, step};
pub use self::wave::{Member, WaveState};
