//! Verifying ServiceAccount tokens as a cloud does, for the stand-ins of its login service.

mod claims;
mod issuer;
mod verifier;

pub use self::claims::{Claims, subject};
pub use self::issuer::{Issuer, TestIssuer};
pub use self::verifier::{Refusal, Trust, Verifier};
