//! One SyncedSecret in full, for `lanyard status NAME` and `lanyard rollout status`.

mod report;
mod table;
mod waves;

pub use self::report::{Detail, detail};
