//! `lanyard status` for the fleet, or for one team.

mod read;
mod report;
mod table;

pub use self::read::{OverviewScope, overview};
pub use self::report::Overview;
