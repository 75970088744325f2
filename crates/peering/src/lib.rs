//! Two clusters agree on identity and quota, by handshake or from Git.

pub mod names;
