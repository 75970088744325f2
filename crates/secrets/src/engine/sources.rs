//! Reading from stores: one poller for each store and credential, shared by all who read through it.
//!
//! A value is cached in the poller that fetched it and nowhere else, so it reaches only those who
//! may use that poller's credential. A reconcile never waits for a store. It subscribes to items,
//! takes what the poller last read, and is requeued when that changes. The list of a folder's
//! items is polled, kept and shared like an item.
//!
//! ```text
//! subscriptions -> poller -> schedule <-> poll (the task) -> Store
//!                               |-- agenda: when each entry is due -- entry -- readers
//!                               |-- lines: whose read is next
//!                               `-- throttle, health: when to leave the store alone
//! ```

mod agenda;
mod call;
mod cloud_calls;
mod controller;
mod credentials;
mod entry;
mod factory;
mod freshness;
mod health;
mod item;
mod kept;
mod lines;
mod metrics;
mod poll;
mod poller;
mod readers;
mod registry;
mod schedule;
mod subscriptions;
#[cfg(test)]
mod tests;
mod throttle;
mod traffic;

pub use self::controller::Sources;
pub use self::factory::PollerFactory;
pub use self::freshness::{Freshness, RefreshToken};
pub use self::item::{Item, Keys, Naming, ValueForm};
pub use self::poll::PollTarget;
pub use self::poller::{Poller, Wanted};
pub use self::subscriptions::{Reading, Subscriptions};
