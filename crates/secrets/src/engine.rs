//! From a request for a Secret to that Secret, on the hub and on other clusters.

pub mod delivery;
pub mod restart;
pub mod sources;
pub mod template;
pub mod writer;
