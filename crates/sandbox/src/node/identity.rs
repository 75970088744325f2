//! The node's name and address.

pub(crate) const NAME: &str = "sandbox";

/// From a range that is reserved for documentation.
pub(crate) const ADDRESS: &str = "198.51.100.2";
