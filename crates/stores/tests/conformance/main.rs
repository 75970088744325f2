//! What every provider must do. Each module sets one store up, and runs the same [`suite`] on it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "the cases are tests, though not marked so")]

#[macro_use]
mod suite;
#[macro_use]
mod cloud_suite;

mod aws;
mod azure;
mod connect;
mod fake;
mod gcp;
mod vault;
