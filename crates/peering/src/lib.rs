//! Two clusters agree on identity and quota, by handshake or from Git.

mod declaration;
pub mod crypto;
pub mod names;

pub use declaration::{CONSUMER, PROVIDER};
