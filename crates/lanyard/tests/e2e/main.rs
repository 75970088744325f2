//! The real binary against real servers. One test binary, because each link costs.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is a test")]

mod access;
mod admission;
mod cluster;
mod cluster_wide;
mod delivery;
mod doctor;
mod egress;
mod encryption;
mod explain;
mod fairness;
mod faults;
mod files;
mod fixture;
mod fleet;
mod help;
mod install;
mod kms;
mod leadership;
mod limits;
mod manual;
mod map;
mod network;
mod onepassword;
mod packages;
mod peering;
mod peering_commands;
mod permissions;
mod plugins;
mod polling;
mod removal;
mod render;
mod restarts;
mod specs;
mod templates;
mod test_namespace;
mod upgrade;
mod vault;
mod vault_client;
