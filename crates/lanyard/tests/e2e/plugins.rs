//! `lanyard credential`, mostly as kubectl calls it.

mod federation;
mod identity;
mod readers;
pub mod rig;
mod upstream;
