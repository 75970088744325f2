//! From a request for a Secret to that Secret, on the hub and on other clusters.
//!
//! A kind implements [`SecretKind`], and a [`SecretPipeline`] carries out its requests. Start with
//! `pipeline.rs`, which calls everything else in order.

pub mod auto_restart;
pub mod budget;
pub mod compose;
mod composer;
mod controller;
pub mod delivery;
mod dependents;
mod finalizer;
#[cfg(test)]
mod fixture;
mod hub;
mod interner;
mod kind;
mod merged;
pub mod outcome;
pub mod owner;
mod pipeline;
pub mod request;
mod requeue;
pub mod restart;
mod rivals;
mod shared;
pub mod sources;
pub mod template;
pub mod writer;

pub use controller::{KindController, StatusUpdate};
pub use finalizer::ForeignFinalizer;
pub use kind::SecretKind;
pub use pipeline::SecretPipeline;
pub use shared::{Engine, EngineOptions};
