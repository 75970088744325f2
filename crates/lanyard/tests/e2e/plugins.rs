//! `lanyard credential`, mostly as kubectl calls it.

mod federation;
mod identity;
mod readers;
mod rig;
mod upstream;
