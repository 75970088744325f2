//! What every provider must do. Each module sets one store up, and runs the same [`suite`] on it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "the cases are tests, though not marked so")]

#[macro_use]
mod suite;

mod connect;
mod fake;
mod vault;
