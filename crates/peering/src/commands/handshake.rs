//! The four steps of a handshake. Each writes only what differs, so any can be run again.

pub mod checks;
pub mod consumer;
pub mod preview;
pub mod provider;
pub mod terms;
