//! The sandbox's tests that start Kubernetes or Vault, and so take too long for `--lib`.

#![allow(clippy::panic, clippy::unwrap_used, reason = "this is a test")]

mod cluster;
mod control_plane;
mod vault;
