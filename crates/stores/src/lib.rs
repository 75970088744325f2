//! Secret stores behind one interface. This crate knows no cluster.
//!
//! A *store* is any secret manager, and a *provider* is the code for one product. [`config`] turns
//! a SecretSource's spec into a [`StoreConfig`], which describes the store without I/O. [`open`]
//! turns that into a [`Store`], which reads items. [`list`] finds the items below a folder.
//!
//! A new provider is a type in `api`, a folder here and a row in `providers.rs`. It must pass the
//! suite in `tests/conformance`. A cloud's provider supplies only its calls to the store in `cloud`.

mod aws;
mod azure;
mod calls;
mod certificate;
mod cloud;
pub mod connect;
mod context;
mod credential;
mod entries;
mod error;
pub mod fake;
mod folder;
mod gcp;
mod http;
mod issuer;
mod item;
mod layout;
mod providers;
mod store;
mod trust;
mod value;
mod vault;

pub use calls::{CallCounter, Operation};
pub use certificate::certificate_in;
pub use context::Context;
pub use credential::{CredentialHandle, CredentialRef, CredentialResolver};
pub use entries::entries_in;
pub use error::{ErrorScope, StoreError};
pub use folder::{Listing, list};
pub use http::Http;
pub use issuer::{
    IssueError, IssueKind, IssueRequest, Issued, Issuer, IssuerId, LeaseState, Renewed,
    RevokeError, Rotated, Term,
};
pub use item::{Fields, Item, ItemRef, Metadata, PathMatch, Sequence, Version};
pub use layout::{ItemLayout, below};
pub use providers::{CLAIMS, config, configs};
pub use store::{
    Cached, Child, Fetched, Folders, Poll, PollCause, PollStart, Store, StoreConfig,
    StoreDescription, open,
};
pub use trust::{TrustStep, TrustSteps, TrustedToken};
pub use value::{ITEM_LIMIT, VALUE_LIMIT, Value};
pub use vault::revoke_without_source;
