//! The Secrets that Lanyard writes: what they should be, who owns them, and keeping them so.
//!
//! [`SecretWriter`] does the I/O for one cluster. It compares a [`DesiredSecret`] with the cached
//! [`ObservedSecret`], and if they differ, `ownership` and `plan` decide on one conditional write.

mod adoption;
mod audit;
mod desired;
mod drift;
mod error;
mod history;
mod marks;
mod observed;
mod options;
mod ownership;
mod pending_restarts;
mod plan;
mod secret_writer;
#[cfg(test)]
mod tests;

pub use adoption::Adoption;
pub use desired::{DataPolicy, DesiredSecret, Safeguards, SecretMeta, StringMap};
pub use error::{WriteError, redacted};
pub use history::History;
pub use marks::{
    GENERATED_TYPE, GeneratedMark, InstanceId, Placement, RESTART_PENDING, RecordEpoch,
};
pub use observed::{ObservedSecret, PendingRestart, Snapshot};
pub use options::{Replaces, RevisionMark, Takeover, WriteOptions};
pub use pending_restarts::PendingRestarts;
pub use secret_writer::{Restarts, SecretWriter};
#[cfg(test)]
pub use {
    desired::tests::{emptied, meta},
    marks::OWNER,
    ownership::Ownership,
};
