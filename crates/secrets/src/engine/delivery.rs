//! Copies of Secrets on other clusters.
//!
//! ```text
//! CopyReconciler, Departures --> Dispatcher --> Records          store the DeliveryRecord first,
//!       (one of each a kind)         \---------> ClusterWorkers   then hand out the jobs
//! ```
//!
//! `plan` and `fleet` decide, without I/O, what the record says next and what each copy's job is.
//! Each namespace of each cluster has a worker with its own watch and queue, so a cluster that
//! hangs, or a namespace that is not bound there, delays nothing else.

mod connector;
mod copies;
mod departure;
mod desired;
mod dispatcher;
mod events;
mod fleet;
mod job;
mod outcome;
mod plan;
pub mod purge;
mod records;
#[cfg(test)]
mod removal_tests;
pub mod selection;
mod strays;
#[cfg(test)]
mod tests;
mod unrecorded;
mod worker;
mod workers;

pub use connector::RemoteClusters;
pub use copies::{AvailableData, CopiesInput, CopyReconciler};
pub use departure::Departures;
pub use dispatcher::Dispatcher;
pub use events::RemovalEvent;
#[cfg(test)]
pub use job::CopyProgress;
pub use job::Destination;
pub use outcome::CopiesOutcome;
pub use records::Records;
pub use selection::ClusterSelector;
pub use strays::Strays;
pub use unrecorded::StraySearch;
pub use workers::ClusterWorkers;
