//! TLS to a store: whom to trust, who to be, and what a failure means.

mod fault;
mod identity;
mod provider;
mod stream;
mod trust;

pub use fault::TlsFault;
pub use identity::{Identity, IdentityError};
pub use provider::install_tls_provider;
#[cfg(test)]
pub(crate) use provider::provider;
pub(crate) use stream::{FaultSlot, Tls};
pub(crate) use trust::{Trust, TrustError};
