//! Reading from stores: one poller for each store and credential, shared by all who read through it.
//!
//! A value is cached in the poller that fetched it and nowhere else, so it reaches only those who
//! may use that poller's credential. A reconcile never waits for a store. It subscribes to items,
//! takes what the poller last read, and is requeued when that changes.

mod controller;
mod credentials;
mod factory;
mod item;
mod metrics;
mod poll;
mod poller;
mod registry;
mod subscriptions;
#[cfg(test)]
mod tests;

pub use lanyard_stores::ItemRef;

pub use self::controller::{REFRESH, Sources};
pub use self::factory::PollerFactory;
pub use self::item::Item;
pub use self::poller::Poller;
pub use self::subscriptions::Subscriptions;
