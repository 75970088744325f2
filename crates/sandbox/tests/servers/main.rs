//! The sandbox's tests that start real servers, and so take too long for `--lib`.

#![allow(clippy::panic, clippy::unwrap_used, reason = "this is a test")]

mod aws;
mod azure;
mod cluster;
mod control_plane;
mod google;
mod postgres;
mod python;
mod vault;
