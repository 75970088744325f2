//! The commands. Each observes, asks the planner, and reports or applies.

mod backup;
mod change;
mod preflight;
mod prune;
mod restore;
mod status;
mod tables;
mod verify;
mod wording;

pub use self::backup::Backup;
pub use self::change::change;
pub use self::prune::{Compaction, prune};
pub use self::restore::restore;
pub use self::status::{HostStatus, RingStatus, Status, Unfinished};
pub use self::verify::{Count, Verification};
