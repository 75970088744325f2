//! The `lanyard cluster` commands: adding, listing and removing the clusters of an inventory.
//!
//! They run as the user, not as the operator. What they make is decided in
//! [`enrolment`](crate::enrolment), and what they need to know about delivered Secrets comes through
//! [`SecretDelivery`].

mod add;
mod changes;
mod delivery;
pub mod diagnosis;
mod hub;
mod kubeconfig;
mod list;
mod manifests;
pub mod probe;
pub mod profiles;
mod remote;
mod remove;
mod revocation;
mod row;
mod summary;
mod token;
mod twins;

pub use add::{AddAction, AddOptions, AddOutcome, add};
pub use delivery::{
    CopyOwner, DeliveryState, PurgeOutcome, PurgeTarget, RecordedCopies, RecordedSecret,
    SecretDelivery,
};
pub use hub::Hub;
pub use kubeconfig::kubeconfig;
pub use list::list;
pub use manifests::ManifestSide;
pub use remote::{MissingNamespaces, RemoteKubeconfig};
pub use remove::{CopyPolicy, RemoveOptions, remove};
pub use row::ClusterList;
pub use summary::AddSummary;
pub use token::TOKEN_LIFETIMES;
