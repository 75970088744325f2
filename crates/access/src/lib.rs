//! The only door to another cluster.
//!
//! ```text
//! ClusterProfile (inventory namespace) --names--> credential Secret (operator's namespace)
//!                \--------- the Secret's pin must match the profile's endpoint --------/
//! ```
//!
//! Whoever writes a profile chooses both the destination and the credential, so the [`Pin`] on the
//! credential decides where it may be sent.
//!
//! | Part | Runs in |
//! |---|---|
//! | [`Inventory`] connects to clusters, and [`manager`] publishes, renews and reports | the operator |
//! | [`consumer`] reaches clusters through exec plugins | the operator, and other controllers |
//! | [`cluster`] adds, lists and removes clusters | `lanyard cluster` |
//! | [`plugin`] answers for a credential | `lanyard credential` |

mod advice;
pub mod argo;
mod attached;
pub mod backup;
mod built_in;
pub mod cluster;
pub mod consumer;
pub mod credential;
mod declaration;
mod endpoint;
pub mod enrolment;
mod entry;
pub mod exec;
pub mod flags;
mod hub_identity;
mod identity;
pub mod inspect;
mod inventory;
pub mod kubeconfig;
mod location;
pub mod manager;
mod pin;
pub mod plugin;
pub mod renewal;
pub mod restart_policy;
mod route;
mod session;
mod validate;

pub use advice::{Advice, Origin, instance_command};
pub use attached::{WhenAttached, check_detached};
pub use declaration::MODULE;
pub use identity::{ClusterIdentity, Likeness};
pub use inventory::{Connection, Inventory};
pub use location::Location;
pub use pin::Pin;
pub use route::{
    BUILT_IN, CredentialKind, HUB_TOKEN, KUBECONFIG_READER, Pinning, Route, SECRET_READER,
};
