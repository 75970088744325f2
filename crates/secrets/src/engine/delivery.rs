//! Copies of Secrets on other clusters, and in other namespaces.
//!
//! ```text
//! CopyReconciler, Departures --> Dispatcher --> Records          store the DeliveryRecord first,
//!       (one of each a kind)         \---------> ClusterWorkers   then hand out the jobs
//! ```
//!
//! `plan` and `fleet` decide, without I/O, what the record says next and what each copy's job is.
//! Each cluster has a `worker` with its own queue, which serves namespaces in turn. So a cluster that
//! hangs, or a namespace that is not bound there, delays nothing else.
//!
//! ```text
//! worker --+-> assignments   the jobs and their reports, which pass `damping` and a `tally`
//!          +-> spread        a job for each of the `namespaces` in a `choice`, and one `summary` of them
//!          +-> connection    reviews the `binding`, and keeps the `watches` that suit it
//! ```

mod assignments;
mod attempt;
mod binding;
mod choice;
mod connection;
mod connector;
mod context;
mod copies;
mod damping;
mod departure;
mod desired;
mod dispatcher;
mod events;
mod fleet;
#[cfg(test)]
mod fleet_tests;
#[cfg(test)]
mod issued_tests;
mod job;
mod losses;
mod namespaces;
mod orders;
mod outcome;
mod pacer;
mod plan;
pub mod purge;
pub mod reach;
mod records;
#[cfg(test)]
mod removal_tests;
#[cfg(test)]
mod scale_tests;
pub mod selection;
mod spread;
mod strays;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod unrecorded;
mod watches;
mod worker;
mod workers;

pub use connector::RemoteClusters;
pub use context::WorkerContext;
pub use copies::{CopiesInput, CopyReconciler};
pub use departure::{Departures, OwnerState};
pub use dispatcher::Dispatcher;
pub use events::RemovalEvent;
pub use job::{CopyProgress, CopyReport, Destination, Payload, Presence};
pub use orders::Offer;
pub use outcome::{CopiesOutcome, CopyOutcome};
pub use records::Records;
pub use selection::ClusterSelector;
pub use strays::Strays;
pub use unrecorded::StraySearch;
pub use workers::ClusterWorkers;
