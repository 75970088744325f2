//! Secret stores behind one interface. This crate knows no cluster.
//!
//! A *store* is any secret manager, and a *provider* is the code for one product. [`config`] turns
//! a SecretSource's spec into a [`StoreConfig`], which describes the store without I/O. [`open`]
//! turns that into a [`Store`], which reads items. [`list`] finds the items below a folder.
//!
//! A new provider is a type in `api`, a folder here and a row in `providers.rs`. It must pass the
//! suite in `tests/conformance`.

mod certificate;
pub mod connect;
mod context;
mod credential;
mod error;
pub mod fake;
mod folder;
mod http;
mod item;
mod providers;
mod store;
mod value;
mod vault;

pub use certificate::certificate_in;
pub use context::Context;
pub use credential::{CredentialHandle, CredentialRef, CredentialResolver};
pub use error::{ErrorScope, StoreError};
pub use folder::{Listing, list};
pub use http::Http;
pub use item::{Fields, Item, ItemRef, Metadata, PathMatch, Sequence, Version};
pub use providers::{CLAIMS, config, configs};
pub use store::{
    Cached, Child, Fetched, Folders, Poll, PollCause, PollStart, Store, StoreConfig,
    StoreDescription, open,
};
pub use value::{ITEM_LIMIT, VALUE_LIMIT, Value};
