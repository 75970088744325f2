//! The ledger, with no server.
//!
//! `rollouts` drives it against the clusters of `model`, and `gates` judges what it offers them.

mod commands;
mod evidence;
mod fixture;
mod gates;
mod model;
mod own_values;
mod rollouts;
