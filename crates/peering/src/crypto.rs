//! Keys, nonces, certificate requests and certificates, in the forms that Liqo exchanges.
//!
//! Nothing here does I/O. An error states its cause and never holds a key.

mod certificate;
mod der;
mod key_pair;
mod public_key;
mod random;
mod request;
#[cfg(test)]
mod tests;

pub use self::certificate::Certificate;
pub use self::key_pair::{KeyPair, KeyType};
pub use self::public_key::PublicKey;
pub use self::random::{is_nonce, new_nonce};
pub use self::request::{Subject, check_request};
